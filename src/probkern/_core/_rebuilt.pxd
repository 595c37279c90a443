cdef class Rebuilt:
    cdef tuple arguments
