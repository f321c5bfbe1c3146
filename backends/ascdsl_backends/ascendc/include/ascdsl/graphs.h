// A stream does its work at once, unless it is capturing that work into a graph.
#ifndef ASCDSL_GRAPHS_H
#define ASCDSL_GRAPHS_H

#include <functional>

namespace ascdsl {

// Returns the task's error, or 0 if it was captured. `name` must outlive the graph.
int Submit(void* stream, const char* name, std::function<int()> task);

}  // namespace ascdsl

#endif
