"""Lets compiled objects travel to other processes."""


cdef class Rebuilt:
    """Pickles as the call that made it, so each process packs it for its own instruction set."""

    def __cinit__(self, *arguments):
        self.arguments = arguments

    def __reduce__(self):
        return type(self), self.arguments
