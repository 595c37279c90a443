from libc.stdint cimport uint64_t


cdef int take_key(rng, uint64_t* key) except -1
