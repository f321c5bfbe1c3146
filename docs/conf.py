"""Settings for the site: `sphinx-build -W docs build/site`. A broken link fails the build."""

project = "ascdsl"
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_title = "ascdsl"
html_show_copyright = False
