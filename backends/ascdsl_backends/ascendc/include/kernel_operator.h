// AscendC's basic API, for a host compiler. A call only records what it was given; the simulator
// finds the instruction that is spelled that way, and gives it its meaning.
#ifndef ASCDSL_KERNEL_OPERATOR_H
#define ASCDSL_KERNEL_OPERATOR_H

#include "ascdsl/keywords.h"
#include "ascdsl/system.h"
#include "ascdsl/tensors.h"
#include "ascdsl/arithmetic.h"
#include "ascdsl/expressions.h"
#include "ascdsl/intrinsics.h"
#include "ascdsl/lists.h"
#include "ascdsl/registers.h"
#include "ascdsl/saturation.h"
#include "ascdsl/scalars.h"
#include "ascdsl/queues.h"
#include "ascdsl/high_level.h"
#include "ascdsl/synonyms.h"
#include "ascdsl/debugging.h"
#include "ascdsl/generated_operators.h"
#include "ascdsl/internals.h"
#include "ascdsl/operators.h"
#include "ascdsl/template_arguments.h"

#endif
