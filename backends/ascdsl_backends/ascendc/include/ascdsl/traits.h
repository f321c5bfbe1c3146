// The vendor's type traits, and its copy of the standard library.
#ifndef ASCDSL_TRAITS_H
#define ASCDSL_TRAITS_H

#include <cmath>
#include <tuple>
#include <utility>

#include "ascdsl/elements.h"

namespace AscendC {

using TrueType = std::true_type;
using FalseType = std::false_type;
template <class A, class B>
using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B>
using Conditional = std::conditional<condition, A, B>;
template <class T>
using PrimT = T;

template <class T, class... Listed>
constexpr bool SupportType() { return (std::is_same_v<T, Listed> || ...); }
template <class T, int... sizes>
constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }
template <class... Types>
struct Tuple {};

namespace Std {
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::void_t;
using std::declval, std::forward, std::move, std::forward_as_tuple, std::get, std::make_tuple;
using std::tie, std::tuple, std::tuple_element, std::tuple_size, std::tuple_size_v;
using std::index_sequence, std::integer_sequence, std::make_index_sequence, std::make_integer_sequence;
using std::is_array, std::is_const, std::is_integral, std::is_pointer, std::is_reference;
using std::is_array_v, std::is_const_v, std::is_integral_v, std::is_pointer_v, std::is_reference_v;
using std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_same, std::is_same_v, std::is_void, std::is_void_v, std::decay, std::decay_t;
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_pointer, std::add_pointer_t;
using std::add_lvalue_reference, std::add_rvalue_reference;
using std::add_lvalue_reference_t, std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_pointer;
using std::remove_pointer_t, std::remove_reference, std::remove_reference_t, std::remove_volatile;
using std::remove_volatile_t;

template <class T>
using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<T>>;
template <class...>
constexpr bool always_false_v = false;
template <class T, class... Listed>
constexpr bool is_one_of_v = SupportType<T, Listed...>();
template <size_t value>
using Int = std::integral_constant<size_t, value>;

template <class T>
struct is_tuple : std::false_type {};
template <class... Types>
struct is_tuple<std::tuple<Types...>> : std::true_type {};
template <class T>
constexpr bool is_tuple_v = is_tuple<remove_cvref_t<T>>::value;

template <class T>
constexpr bool is_floating_point_v =
    std::is_floating_point_v<T> || is_one_of_v<std::remove_cv_t<T>, half, bfloat16_t>;
template <class T>
using is_floating_point = std::bool_constant<is_floating_point_v<T>>;

template <class A, class B>
constexpr auto min(const A& a, const B& b) { return a < b ? a : b; }
template <class A, class B>
constexpr auto max(const A& a, const B& b) { return a > b ? a : b; }
template <class T>
T abs(T value) { return value < 0 ? -value : value; }
template <class T>
T sqrt(T value) { return static_cast<T>(std::sqrt(static_cast<double>(value))); }
}  // namespace Std

}  // namespace AscendC

#endif
