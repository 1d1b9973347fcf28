"""How the drawings look. Their colours are mixed from the text's own, so they suit a light page and a dark one."""

STYLE = """
.pb-words b {
  display: block; font-size: 1.1rem; padding: 0.25rem 0.55rem; border-radius: 6px; overflow-wrap: anywhere;
  border: 1px solid #8885; background: color-mix(in srgb, #f08c00aa var(--doubt), transparent);
}
.pb-words li > span { font-size: 0.8rem; font-variant-numeric: tabular-nums; }
.pb-heat { overflow-x: auto; }
.pb-heat svg { width: 100%; max-height: none; }
.pb-heat text { font: 10px ui-monospace, monospace; fill: currentColor; opacity: 0.75; }
.pb-heat .pb-name { font: 600 12px system-ui, sans-serif; opacity: 1; }
.pb-cell { fill: color-mix(in srgb, #5b5bf5 75%, currentColor); }
.pb-stripe { fill: #88888814; }
.pb-span { fill: none; stroke: currentColor; stroke-width: 0.6; opacity: 0.6; }
"""
"""The CSS for coloured words and heat maps."""

# The app has its own rules for these, which must outweigh Gradio's.
_VIEW_STYLE = """
.pb-alone { max-width: 62rem; line-height: 1.5; overflow-wrap: anywhere; }
.pb-alone h3 { font-size: 1rem; font-weight: 600; margin: 1rem 0 0.3rem; }
.pb-alone .pb-text { font-size: 1.3rem; margin: 0; white-space: pre-line; }
.pb-alone .pb-note { font-size: 0.875rem; margin: 0.25rem 0; opacity: 0.75; }
.pb-alone .pb-warning { border-left: 4px dotted #b08800; background: #b0880014; padding: 0.5rem; margin: 0.3rem 0; }
.pb-alone ol.pb-words { display: flex; flex-wrap: wrap; gap: 0.35rem; list-style: none; margin: 0.7rem 0; padding: 0; }
.pb-alone .pb-words :is(li, p) { margin: 0; text-align: center; }
.pb-alone .pb-table { overflow: auto; }
.pb-alone table { margin: 0; border-collapse: collapse; table-layout: auto; color: inherit; font-size: 0.9rem; }
.pb-alone .pb-table tbody tr:nth-child(n) { background: none; }
.pb-alone .pb-table :is(th, td) {
  padding: 0.25rem 0.6rem; border-bottom: 1px solid #8884; text-align: right; vertical-align: top; white-space: nowrap;
}
.pb-alone .pb-table .pb-left { text-align: left; white-space: normal; overflow-wrap: break-word; }
.pb-alone :is(del, ins) { padding: 0 0.2em; border-radius: 0.2em; }
.pb-alone del { background: #e5484d33; }
.pb-alone ins { background: #30a46c33; }
"""


def view(*parts: str) -> str:
    """Drawings with their style, to stand alone. The other classes keep a notebook from reading "$3 or $4" as maths."""
    classes = "pb-alone mathjax_ignore tex2jax_ignore"
    return f'<style>{STYLE}{_VIEW_STYLE}</style><div class="{classes}">{"".join(parts)}</div>'
