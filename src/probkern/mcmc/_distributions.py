def native_of(d):
    return None
