// Register vectors: their types, and how a call on them is recorded.
#ifndef ASCDSL_REGISTER_TYPES_H
#define ASCDSL_REGISTER_TYPES_H

#include "ascdsl/generated_register_enums.h"
#include "ascdsl/synonyms.h"

// The compiler's words. The body of each __simd_vf__ function is given a scope before it compiles.
#define __simd_vf__ __attribute__((ascdsl_vector_function))
#define __simd_callee__
#define __no_simd_vf_fusion__
#define __local_mem__
#define __VEC_SCOPE__ if (const ::ascdsl::reg::Scope ascdslScope; true)

namespace ascdsl::reg {

// One call of a vector function. The outermost scope issues all that was recorded in it.
struct Scope {
    Scope();
    ~Scope();
};

// A register holds no data here. It gets a number when it is first used.
struct Register {
    mutable int32_t number = 0;
};

// What is the same in every call of a function with the same template arguments.
struct Form {
    const char* mnemonic;
    const char* dtype;  // of its pointer, or of its lanes if it has only masks
    bool hasPointer;
    bool hasValue;      // its number is data, and not a count or a stride
    struct {
        const char* dtype;
        int count;
    } registers[6];     // these and the constants are in the order of the definition's operands
    int64_t constants[4];
};

inline constexpr Number kNoNumber;

void Record(const Form& form, std::initializer_list<const Register*> registers,
            const Number& number = kNoNumber, const void* pointer = nullptr);

// While one exists, what is recorded is priced at this rate and not its own. "" costs nothing.
class PricedAs {
public:
    explicit PricedAs(const char* rate);
    ~PricedAs();

private:
    const char* outer_;
};

void RecordCopy(const Register& to, const Register& from, bool ofMask);

template <bool kIsMask>
struct Variable : Register {
    Variable() = default;
    Variable(const Variable& other) : Register() { RecordCopy(*this, other, kIsMask); }
    Variable& operator=(const Variable& other) { return RecordCopy(*this, other, kIsMask), *this; }
};

// Counts this core's calls of vector functions. Fails outside one.
int64_t CallNumber();

}  // namespace ascdsl::reg

namespace AscendC {

enum class LogAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class Log2Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class Log10Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class SpecialPurposeReg { AR };

namespace Reg {

using AscendC::ReduceType;
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class PairReduce { SUM };
struct DefaultType {};

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

// With two registers, the first has the low halves of the elements, and the second the high ones.
template <class T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    using ActualT = T;
    using RegType = ascdsl::reg::Variable<false>;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;

    RegTensor() {}

    RegType reg[REG_NUM];
};

template <class Element>
struct TypeGet {
    using T = ascdsl::reg::Variable<false>;
};

struct MaskReg : ascdsl::reg::Variable<true> {};

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait{};

template <class Algo>
struct SpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    Algo algo = Algo::INTRINSIC;
};

template <class Algo>
struct PreciseMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    Algo algo = Algo::INTRINSIC;
};

using ExpSpecificMode = SpecificMode<ExpAlgo>;
using LnSpecificMode = SpecificMode<LnAlgo>;
using LogSpecificMode = SpecificMode<LogAlgo>;
using Log2SpecificMode = SpecificMode<Log2Algo>;
using Log10SpecificMode = SpecificMode<Log10Algo>;
using DivSpecificMode = PreciseMode<DivAlgo>;
using SqrtSpecificMode = PreciseMode<SqrtAlgo>;

}  // namespace Reg

namespace MicroAPI = Reg;

}  // namespace AscendC

namespace ascdsl::reg {

// Whether a template argument agrees with what a register holds.
template <class T, class Held>
constexpr bool kAgrees =
    std::is_same_v<T, AscendC::Reg::DefaultType> || std::is_same_v<T, typename Held::ActualT>;

template <class T>
constexpr const char* kNameOf = std::is_same_v<T, int4x2_t> ? "int4" : Element<T>::name;

template <class Held>
constexpr const char* kTypeIn = kNameOf<typename Held::ActualT>;

template <class T>
constexpr const char* kLanesOf = sizeof(T) == 1 ? "uint8" : sizeof(T) == 2 ? "uint16"
                               : sizeof(T) == 4 ? "uint32" : "uint64";

// A call takes its mode alone, or a pointer to it together with a choice of precision.
template <class Mode>
constexpr AscendC::Reg::MaskMergeMode MergeMode(Mode mode)
{
    if constexpr (std::is_pointer_v<Mode>) {
        return mode->mrgMode;
    } else {
        return mode;
    }
}

// Whether it asks for subnormal numbers to become zero.
template <class Mode>
constexpr bool Flushes(Mode mode)
{
    if constexpr (std::is_pointer_v<Mode>) {
        if constexpr (std::is_same_v<decltype(mode->algo), AscendC::DivAlgo>) {
            if (mode->algo == AscendC::DivAlgo::PRECISION_0ULP_FTZ_TRUE) {
                return true;
            }
        }
        return mode->algo == decltype(mode->algo)::PRECISION_1ULP_FTZ_TRUE;
    }
    return false;
}

// A scalar operand, converted as the chip's compiler converts it.
template <class Held, class Given>
Number AsElement(Given scalar)
{
    using T = typename Held::ActualT;
    if constexpr (std::is_constructible_v<T, Given>) {
        return static_cast<T>(scalar);
    } else {
        return scalar;
    }
}

}  // namespace ascdsl::reg

#endif
