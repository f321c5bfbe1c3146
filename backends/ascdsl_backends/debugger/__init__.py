"""Answers questions about recorded launches. It knows no instruction by name.

timeline     the steps of a Tape in order, and the bytes that each may write
player       memory as it was at any point of a timeline
bits         sets of bits of memory
formulas     evaluates a formula, and finds the bits of its inputs that given results need
passes       does the same for the passes of a Compute step
registers    does the same for register code
flow         what a step of any kind needs for given bits
elements     bits as the elements of named tensors
scalars      runs a Program's scalar code again, beside the rows that it issued
skipped      the writes that a branch has skipped
influence    which scalar reads decide each row
launches     one recorded launch, with all of the above
slicing      follows bits back through one launch
stories      follows them through all launches of a trial
writers      which store last wrote each element of an array
stops        the lines that a core passes
inner_lines  the lines inside vector functions
call_text    the variables that a line of C++ passes as tensors
variables    the scalars and tensors that can be seen there
"""
