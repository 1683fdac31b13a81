"""Reads usage, counts each call once and rolls cost up. It does no I/O and reads no clock."""
