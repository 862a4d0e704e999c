"""The kinds of outcome. Each owns its coding, loss, link, binary views and decision rule."""
