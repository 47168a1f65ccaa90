"""Numba loops. Import these modules inside functions, so that `import sysid` stays quick.

Numba's cache watches one file, so a loop calls only loops of its own module.
"""
