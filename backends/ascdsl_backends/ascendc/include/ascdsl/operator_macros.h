// The macros that the vendor's operator build generates. This file is read after the headers that
// the user gives, because a unit test often brings its own versions.
#pragma GCC system_header

#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#endif
#define TILING_KEY_LIST(...) ::ascdsl::IsAmong(TILING_KEY_VAR, __VA_ARGS__)

#ifndef REGISTER_TILING_DEFAULT
#define REGISTER_TILING_DEFAULT(...) ASCDSL_NOTE(tiling_default, __VA_ARGS__)
#endif
// These two only tell the vendor's framework how large the tiling data can be.
#ifndef REGISTER_TILING_FOR_TILINGKEY
#define REGISTER_TILING_FOR_TILINGKEY(...)
#endif
#ifndef REGISTER_NONE_TILING
#define REGISTER_NONE_TILING
#endif

#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, pointer) ASCDSL_READ_TILING(ascdsl_tiling_data, name, pointer)
#endif
#ifndef GET_TILING_DATA_WITH_STRUCT
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, pointer) \
    ASCDSL_NOTE(tiling_read, Struct);                      \
    ASCDSL_READ_TILING(Struct, name, pointer)
#endif
#ifndef GET_TILING_DATA_MEMBER
#define GET_TILING_DATA_MEMBER(Struct, member, name, pointer) \
    auto& name = ::ascdsl::TilingAt<Struct>(pointer)->member;
#endif
#ifndef GET_TILING_DATA_PTR_WITH_STRUCT
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, pointer) \
    ASCDSL_NOTE(tiling_read, Struct);                          \
    Struct* name = ::ascdsl::TilingAt<Struct>(pointer);
#endif
#ifndef COPY_TILING_WITH_STRUCT
#define COPY_TILING_WITH_STRUCT(Struct, source, name) \
    Struct ascdslCopy##name = source, *name = &ascdslCopy##name;
#endif
#ifndef COPY_TILING_WITH_ARRAY
#define COPY_TILING_WITH_ARRAY(Element, count, source, name)     \
    Element ascdslCopy##name[count], (*name)[count] = &ascdslCopy##name; \
    __builtin_memcpy(name, source, sizeof ascdslCopy##name);
#endif
#ifndef __tiling_data_ptr__
#define __tiling_data_ptr__
#endif

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
