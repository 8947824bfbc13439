"""The solver's compiled steps. They run free of the GIL, allocate nothing, and return only numbers."""
