// `dst = a + b` and its relatives on local tensors. The assignment issues the instruction.
#ifndef ASCDSL_EXPRESSIONS_H
#define ASCDSL_EXPRESSIONS_H

#include "ascdsl/tensors.h"

namespace ascdsl {

template <class Store>
struct Expression {
    using IsExpression = void;
    Store storeIn;
};

template <class Store>
Expression(Store) -> Expression<Store>;

}  // namespace ascdsl

namespace AscendC {

#define ASCDSL_OPERATOR(sign, ...)                                            \
    template <class T>                                                        \
    auto operator sign(const LocalTensor<T>& a, const LocalTensor<T>& b)      \
    {                                                                         \
        return ascdsl::Expression{[a, b](const auto& dst) { __VA_ARGS__; }};  \
    }
#define ASCDSL_AS_BITS(tensor) tensor.template ReinterpretCast<uint16_t>()
#define ASCDSL_BITWISE(sign, Name) \
    ASCDSL_OPERATOR(sign, Name(ASCDSL_AS_BITS(dst), ASCDSL_AS_BITS(a), ASCDSL_AS_BITS(b), ASCDSL_AS_BITS(dst).GetSize()))
#define ASCDSL_COMPARISON(sign, mode) ASCDSL_OPERATOR(sign, Compare(dst, a, b, CMPMODE::mode, a.GetSize()))

ASCDSL_OPERATOR(+, Add(dst, a, b, dst.GetSize()))
ASCDSL_OPERATOR(-, Sub(dst, a, b, dst.GetSize()))
ASCDSL_OPERATOR(*, Mul(dst, a, b, dst.GetSize()))
ASCDSL_OPERATOR(/, Div(dst, a, b, dst.GetSize()))
ASCDSL_BITWISE(|, Or)
ASCDSL_BITWISE(&, And)
ASCDSL_COMPARISON(<, LT)
ASCDSL_COMPARISON(>, GT)
ASCDSL_COMPARISON(<=, LE)
ASCDSL_COMPARISON(>=, GE)
ASCDSL_COMPARISON(==, EQ)
ASCDSL_COMPARISON(!=, NE)

#undef ASCDSL_OPERATOR
#undef ASCDSL_AS_BITS
#undef ASCDSL_BITWISE
#undef ASCDSL_COMPARISON

}  // namespace AscendC

#endif
