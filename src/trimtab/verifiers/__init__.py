"""The built-in verifier types. No I/O."""
