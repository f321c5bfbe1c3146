"""AscendC C++: writing it from a Program, and running it."""
