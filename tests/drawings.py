"""Reads back what a plot drew."""


def with_gid(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().texts]
