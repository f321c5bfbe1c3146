// The vendor's tikicpulib.h includes this file, and some tests name it directly.
#include "tikicpulib.h"
