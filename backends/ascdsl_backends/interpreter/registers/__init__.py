"""The register machine, which runs, checks and costs the vector functions of dav-3510.

Its input is a *trace*: the register instructions that one call issues, in order, with their
addresses and numbers. It does not care who recorded that. All loops over a trace are compiled.

records   what those loops work on
forms     each instruction of a function, as a compiled formula and a table of dependences
byte_sets sets of the bytes of a register
liveness  links a trace into a graph of values, and finds which bytes of each one matter
folding   traces in which one iteration stands for many
accesses  the bytes of UB that it touches, and their bounds
races     the barriers that those need
footprint those bytes as regions
schedule  the calls of formulas that run it
costs     the code that timing prices
analyser  runs all of the above as one loop, which a template can call
undefined how undefined data passes through a trace
faults    puts what these find into words
calls     gives a call its step and its cost, from all of the above
"""
