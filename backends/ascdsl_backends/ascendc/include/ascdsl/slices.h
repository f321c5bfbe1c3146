// Copies of slices, which are made of one padded copy for each row.
#ifndef ASCDSL_SLICES_H
#define ASCDSL_SLICES_H

#include "ascdsl/tensors.h"

namespace AscendC {

// One dimension, innermost first: pieces from startIndex to endIndex, with `stride` elements
// between them. A piece is burstLen blocks in the first dimension, and one index in the others.
struct SliceInfo {
    constexpr SliceInfo() = default;
    constexpr SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t shape = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(shape) {}

    uint32_t startIndex = 0;
    uint32_t endIndex = ONE_BLK_SIZE - 1;
    uint32_t stride = 0;
    uint32_t burstLen = ONE_BLK_SIZE;
    uint32_t shapeValue = 0;
};

}  // namespace AscendC

namespace ascdsl {

inline int64_t PiecesOf(const AscendC::SliceInfo& slice, int64_t piece)
{
    const int64_t span = int64_t{slice.endIndex} - slice.startIndex + 1 + slice.stride;
    if (piece < 1 || span < 1 || span % (piece + slice.stride)) {
        Fail("range", "a slice from %u to %u does not end with a whole piece of %ld; move its "
             "endIndex", slice.startIndex, slice.endIndex, piece);
    }
    return span / (piece + slice.stride);
}

template <class Dst, class Src>
void CopySlices(const Dst& dst, const Src& src, const AscendC::SliceInfo* to,
                const AscendC::SliceInfo* from, int dimension)
{
    const int64_t width = sizeof(typename Dst::PrimType), bytes = to->burstLen * AscendC::ONE_BLK_SIZE;
    const int64_t piece = dimension ? 1 : bytes / width, count = PiecesOf(to[dimension], piece);
    if (count != PiecesOf(from[dimension], piece) || to->burstLen != from->burstLen) {
        Fail("range", "the slices differ in dimension %d; give both the same pieces", dimension);
    }
    int64_t dstPitch = 1, srcPitch = 1;
    for (int inner = 0; inner < dimension; ++inner) {
        dstPitch *= to[inner].shapeValue, srcPitch *= from[inner].shapeValue;
    }
    for (int64_t at = 0; dimension && at < count; ++at) {
        CopySlices(dst[(to[dimension].startIndex + at * (to[dimension].stride + 1)) * dstPitch],
                   src[(from[dimension].startIndex + at * (from[dimension].stride + 1)) * srcPitch],
                   to, from, dimension - 1);
    }
    if (dimension) {
        return;
    }
    const bool inward = src.space == Space::GM;
    const int64_t localGap = (inward ? to : from)->stride * width;
    const int64_t gmGap = (inward ? from : to)->stride * width;
    if (localGap % AscendC::ONE_BLK_SIZE) {
        Fail("alignment", "a slice in UB has gaps of %ld bytes; make them whole blocks", localGap);
    }
    const int64_t blocks = localGap / AscendC::ONE_BLK_SIZE;
    if (inward) {
        AscendC::DataCopyPad(dst[to->startIndex], src[from->startIndex], {count, bytes, gmGap, blocks, 0},
                             AscendC::DataCopyPadExtParams<void>());
    } else {
        AscendC::DataCopyPad(dst[to->startIndex], src[from->startIndex], {count, bytes, blocks, gmGap, 0});
    }
}

}  // namespace ascdsl

namespace AscendC {

template <class T = void, class Dst, class Src>
void DataCopy(const Dst& dst, const Src& src, const SliceInfo dstSlices[], const SliceInfo srcSlices[],
              uint32_t dimensions = 1)
{
    if (dimensions < 1 || dimensions > K_MAX_DIM) {
        ascdsl::Fail("range", "a slice has 1 to %d dimensions, not %u", K_MAX_DIM, dimensions);
    }
    ascdsl::CopySlices(dst, src, dstSlices, srcSlices, dimensions - 1);
}

}  // namespace AscendC

#endif
