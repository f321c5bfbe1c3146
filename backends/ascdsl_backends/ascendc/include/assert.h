// C's assert, which in AscendC may also be given a message in printf's form.
#include_next <assert.h>

#ifndef NDEBUG
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif
