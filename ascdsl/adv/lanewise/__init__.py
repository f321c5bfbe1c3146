"""The mechanisms that the high-level vector calls are made of.

A call states a formula of one lane (`values`) over flat or strided operands (`operands`).
`evaluate` cuts the work into tiles that fit the call's temporary buffer (`scratch`).
"""
