// Panel's and HoloViews' own loaders clear window.Bokeh before they fetch it from the internet, which may never answer.
{
  let kept = window.Bokeh
  Object.defineProperty(window, "Bokeh", {configurable: true, get: () => kept, set: (other) => { kept = other ?? kept }})
}
