// Read before every source file, and precompiled. The standard headers are here for speed.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "ascdsl/entries.h"
#include "ascdsl/launch.h"
#include "kernel_operator.h"
