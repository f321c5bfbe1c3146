"""How a vector function of dav-3510 is run, checked and costed.

calls     gives a call its steps and its cost, from the modules below
control   runs the function's scalar code and hands over each instruction that it reaches
trace     links those into a graph of values, and finds which bytes of each one matter
ordering  orders the loads and stores, and finds those that need a barrier
batches   groups the independent issues of one instruction into one numpy call
costs     sums the graph up as loops, for timing
"""
