// The bounded copies of the vendor's safe C library, which the host code of tests uses.
#ifndef ASCDSL_SECUREC_H
#define ASCDSL_SECUREC_H

#include <cerrno>
#include <cstring>

using errno_t = int;
constexpr errno_t EOK = 0;

inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t count)
{
    return !to || !from ? EINVAL : count > room ? ERANGE : (memmove(to, from, count), EOK);
}

inline errno_t memset_s(void* to, size_t room, int byte, size_t count)
{
    return !to ? EINVAL : count > room ? ERANGE : (memset(to, byte, count), EOK);
}

#endif
