"""Turns Python code that fills tables into templates, which compiled code runs for other numbers.

This is tracing with guards. The code runs once on Symbols, which record its arithmetic. Whenever
it looks at a Symbol's value, for example to branch, that becomes a guard. For any numbers that
pass the guards, the code would take the same path, and so the recorded arithmetic stands for it.

symbols    the numbers, and the Trace that records what is done with them
tables     tables whose appends a Trace records
foreign    calls of compiled loops, as steps of a Trace
templates  traces as a tree of register code
running    the compiled loop that runs that code
"""
