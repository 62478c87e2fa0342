"""Every hot loop. Kernels see arrays and scalars only, and never allocate."""
