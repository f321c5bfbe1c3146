// How a file that Python loads describes its kernels and its structs.
#ifndef ASCDSL_ENTRIES_H
#define ASCDSL_ENTRIES_H

#include <type_traits>
#include <typeinfo>
#include <utility>

#include "ascdsl/calls.h"

namespace ascdsl {

// Each of these adds to the JSON text that the program sends when it starts.
void Tell(const char* text);
void TellNumber(int64_t number);
void TellName(const char* name);
void TellClass(const std::type_info& type);
void TellBytes(const void* bytes, size_t count);

template <class T, class = void>
constexpr bool kIsComplete = false;
template <class T>
constexpr bool kIsComplete<T, decltype(void(sizeof(T)))> = true;

template <class T, class = void>
constexpr bool kIsConstant = false;
template <class T>
constexpr bool kIsConstant<T, std::enable_if_t<(void(T()), true)>> = true;

// Whether Python can hold it as bytes, and the host can make one without side effects.
template <class T>
constexpr bool IsPlain()
{
    if constexpr (!kIsComplete<T> || !(std::is_class_v<T> || std::is_union_v<T>)) {
        return false;
    } else if constexpr (!std::is_trivially_copyable_v<T> || !std::is_default_constructible_v<T>) {
        return false;
    } else {
        return std::is_aggregate_v<T> || std::is_trivial_v<T> || kIsConstant<T>;
    }
}

// `fields(value)` calls TellField for each name that may be a field of that value.
template <class T, class Fields>
void TellType(Fields fields)
{
    using Bare = std::remove_cv_t<T>;
    if constexpr (std::is_array_v<T>) {
        Tell("{\"count\":"), TellNumber(std::extent_v<T>), Tell(",\"of\":");
        TellType<std::remove_extent_t<T>>(fields), Tell("}");
    } else if constexpr (std::is_enum_v<T>) {
        TellType<std::underlying_type_t<Bare>>(fields);
    } else if constexpr (std::is_same_v<Bare, bool>) {
        TellName("bool");
    } else if constexpr (Element<Bare>::bits > 0) {
        TellName(Element<Bare>::name);
    } else if constexpr (std::is_pointer_v<T>) {
        Tell("{\"pointer\":"), TellName(Element<std::remove_cv_t<std::remove_pointer_t<T>>>::name), Tell("}");
    } else if constexpr (IsPlain<Bare>()) {
        Tell("{\"class\":"), TellClass(typeid(Bare)), Tell(",\"bytes\":"), TellNumber(sizeof(T));
        Tell(",\"fields\":[null"), fields(static_cast<Bare*>(nullptr), fields), Tell("]}");
    } else {
        Tell("null");
    }
}

template <class T, class Field, class Owner, class Fields>
void TellMember(const char* name, Field Owner::*member, Fields fields)
{
    if constexpr (!std::is_function_v<Field>) {
        const T* somewhere = reinterpret_cast<T*>(alignof(T));
        Tell(",["), TellName(name), Tell(",");
        TellNumber(reinterpret_cast<intptr_t>(&(somewhere->*member)) - alignof(T));
        Tell(","), TellType<Field>(fields), Tell("]");
    }
}

template <class T>
void TellMember(...) {}

template <class T, class Member, class Fields>
auto TellField(T* value, const char* name, Member member, Fields fields) -> decltype(void(member(value)))
{
    TellMember<T>(name, member(value), fields);
}

inline void TellField(...) {}

template <class T, class Fields>
void TellStruct(const char* name, const char* qualified, Fields fields)
{
    if constexpr (IsPlain<T>()) {
        static const T initial = T();
        Tell(",{\"struct\":"), TellName(name), Tell(",\"qualified\":"), TellName(qualified);
        Tell(",\"initial\":"), TellBytes(&initial, sizeof initial);
        Tell(",\"type\":"), TellType<T>(fields), Tell("}");
    }
}

// Each argument is the bytes at an address.
void AddEntry(const char* name, void (*block)(void* addresses));

template <auto kKernel, class... Parameters, size_t... kAt>
void AddEntry(const char* name, std::index_sequence<kAt...>)
{
    AddEntry(name, [](void* addresses) {
        kKernel(*static_cast<std::decay_t<Parameters>**>(addresses)[kAt]...);
    });
}

template <auto kKernel, class Result, class... Parameters>
void TellKernel(const char* name, Result (*)(Parameters...))
{
    AddEntry<kKernel, Parameters...>(name, std::index_sequence_for<Parameters...>());
    Tell(",{\"kernel\":"), TellName(name), Tell(",\"parameters\":[null");
    ((Tell(","), TellType<std::decay_t<Parameters>>([](auto*, auto) {})), ...);
    Tell("]}");
}

// Registers a file's function that makes those calls.
struct Description {
    explicit Description(void (*tell)());
};

}  // namespace ascdsl

#endif
