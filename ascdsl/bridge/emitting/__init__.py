"""The other direction: a kernel's calls of the libraries become the vendor's calls in C++."""

from ascdsl.bridge.emitting.lowering import with_library_calls

__all__ = ["with_library_calls"]
