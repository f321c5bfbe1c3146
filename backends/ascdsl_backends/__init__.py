"""What is done with a Program: interpreting it, reporting on it and writing it as C++."""
