"""The solver's compiled steps. They run free of the GIL, allocate nothing, and return only numbers.

Read `state` for the tableau, `passes` for the main loop, and `simplex` for the pivots.

Three habits in the loops over the data are there for speed. ``count += condition`` and ``x if condition else y``
take the place of a branch, which would be mispredicted or keep the loop from vectorising. An index is unsigned,
so that Numba does not test it for being negative. And an array is taken out of its struct before the loop.
"""
