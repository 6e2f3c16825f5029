"""The functions that put marks on a matplotlib figure, and return what the picture shows in words.

The server imports these modules, so none loads matplotlib at its top.
"""
