// A list of tensors in GM: one word that says where their pointers start, their shapes, and then
// the pointers. A shape is a word with its rank, and a word for each size.
#ifndef ASCDSL_LISTS_H
#define ASCDSL_LISTS_H

#include <algorithm>

#include "ascdsl/tensors.h"

namespace AscendC {

template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    T* GetDataPtr() const { return data_; }

    uint64_t GetShape(uint32_t axis) const
    {
        if (axis >= rank_) {
            ascdsl::Fail("range", "GetShape: axis %u of a tensor that has %u axes", axis, rank_);
        }
        return shape_[axis];
    }

    GlobalTensor<T> GetDataObj() const
    {
        int64_t count = 1;
        for (uint32_t axis = 0; axis < rank_; ++axis) {
            count *= shape_[axis];
        }
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t* shape_ = nullptr;
    T* data_ = nullptr;
    uint32_t rank_ = 0, index_ = 0;
};

class ListTensorDesc {
public:
    ListTensorDesc() = default;
    ListTensorDesc(void* data, uint32_t = 0, uint32_t = 0) { Init(data); }

    void Init(void* data, uint32_t = 0, uint32_t = 0)
    {
        words_.SetGlobalBuffer(static_cast<uint64_t*>(data));
    }

    template <class T>
    T* GetDataPtr(uint32_t index) const
    {
        return reinterpret_cast<T*>(words_.GetValue(FirstPointer() + index));
    }

    // The first shape's high half holds the count. If it is 0, each shape holds its own index.
    uint32_t GetSize() const
    {
        const uint32_t count = words_.GetValue(1) >> 32;
        return count ? count : (words_.GetValue(FirstPointer() - ShapeWords()) >> 32) + 1;
    }

    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const
    {
        if (!desc.shape_) {
            ascdsl::Fail("uninitialized", "GetDesc: the TensorDesc has no room for a shape; call "
                         "its SetShapeAddr first");
        }
        if (index >= GetSize()) {
            ascdsl::Fail("range", "GetDesc: index %u of a list of %u tensors", index, GetSize());
        }
        desc.rank_ = Rank(), desc.index_ = index, desc.data_ = GetDataPtr<T>(index);
        const int64_t sizes = 2 + index * ShapeWords();
        for (uint32_t axis = 0; axis < desc.rank_; ++axis) {
            desc.shape_[axis] = words_.GetValue(sizes + axis);
        }
    }

private:
    int64_t FirstPointer() const { return words_.GetValue(0) / sizeof(uint64_t); }
    uint32_t Rank() const { return words_.GetValue(1); }
    int64_t ShapeWords() const { return 1 + std::max(Rank(), 1U); }

    GlobalTensor<uint64_t> words_;
};

}  // namespace AscendC

#endif
