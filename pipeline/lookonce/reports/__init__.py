"""Sums up a history or a log of events, for `lookonce report`.

`reading` makes a timeline of each source, and `summing` turns those into a report. `tables` puts that into words, and
`spreadsheet` and `page/` write it as CSV and HTML. The modules share these terms:

    timeline    one source's events on one clock: Unix time if it is dated, and otherwise the seconds into its video
    watched     said of the time in which a source's frames were analysed; only then does a count of zero mean nobody
    stay        one object's time in a zone, from its `enter` to its `leave`
    series      the figures of one type of event in one area and direction, for one class or for all
"""
