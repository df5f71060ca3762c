"""Rows that sum up other rows, such as totals, subtotals and means.

`screen` refuses them, or lists them to be dropped. `leads` are the rows that may be a statistic of
others, and most tables have none. `search` follows them through an `outline` of the table.
`matching` says whether a row equals a statistic of a group, and how unlikely that is by chance.
"""
