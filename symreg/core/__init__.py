"""The grammar, the expression tree, and the types that every other layer shares."""
