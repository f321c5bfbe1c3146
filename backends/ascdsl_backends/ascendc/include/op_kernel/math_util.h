// The integer helpers of the vendor's operator base library. A divisor of 0 gives no fault.
#ifndef ASCDSL_OP_KERNEL_MATH_UTIL_H
#define ASCDSL_OP_KERNEL_MATH_UTIL_H

namespace Ops::Base {

template <class T>
constexpr T FloorDiv(T value, T divisor) { return divisor ? value / divisor : value; }
template <class T>
constexpr T CeilDiv(T value, T divisor) { return divisor ? (value + divisor - 1) / divisor : value; }
template <class T>
constexpr T FloorAlign(T value, T unit) { return FloorDiv(value, unit) * unit; }
template <class T>
constexpr T CeilAlign(T value, T unit) { return CeilDiv(value, unit) * unit; }

}  // namespace Ops::Base

#endif
