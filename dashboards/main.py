"""What `panel serve dashboards/` runs for each browser tab."""

from invenc.app import create_page

create_page().servable()
