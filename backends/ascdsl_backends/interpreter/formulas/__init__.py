"""From the formulas of vector instructions to machine code.

expressions  writes a graph of Vectors as LLVM IR
loops        puts that inside the loops of a pass over memory
machine_code compiles the IR, and keeps the result on disk
calls        turns the passes of a Compute step into a list of calls
dependence   finds which bytes of a formula's inputs each byte of its outputs depends on
"""
