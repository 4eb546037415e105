// Pan and zoom. Panning is the frame's own scrolling, so keys, touch and focus need no code.
Lineage.viewport = (frame) => {
  const { html } = Lineage;
  const DRAG_THRESHOLD = 4;
  const READABLE = 0.72;
  let [sheet, zoom] = [null, 1];
  const isMap = () => !sheet || frame.matches(".map");
  const middle = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };

  function setZoom(value) {
    if (isMap()) return;
    zoom = Math.min(2.5, Math.max(0.03, value));
    sheet.style.scale = zoom;
    sheet.parentElement.style.cssText = `width:${sheet.offsetWidth * zoom}px;height:${sheet.offsetHeight * zoom}px`;
  }

  // Zoom, keeping the point of the picture at (x, y) of the window where it is.
  function zoomBy(factor, [x, y] = middle(frame)) {
    if (isMap()) return;
    const before = sheet.getBoundingClientRect();
    setZoom(zoom * factor);
    const after = sheet.getBoundingClientRect();
    const grown = after.width / before.width;
    frame.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
  }

  const fitting = () =>
    Math.min(
      1.1,
      (frame.clientWidth - 1) / sheet.offsetWidth,
      (frame.clientHeight - 1) / sheet.offsetHeight,
    );

  function bring(element, [x, y] = middle(frame)) {
    const [nowX, nowY] = middle(element);
    frame.scrollBy(nowX - x, nowY - y);
  }

  const onWheel = (event) => {
    if (isMap() || !(event.ctrlKey || event.metaKey)) return; // a trackpad's pinch also comes this way
    event.preventDefault();
    zoomBy(2 ** (-Math.max(-50, Math.min(50, event.deltaY)) / 150), [event.clientX, event.clientY]);
  };
  frame.addEventListener("wheel", onWheel, { passive: false });

  let spread = 0;
  const onTouch = (event) => {
    const [one, other] = event.touches;
    const before = event.type === "touchmove" && spread;
    spread =
      other && !isMap() ? Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) : 0;
    if (!spread || !before) return;
    if (event.cancelable) event.preventDefault();
    zoomBy(spread / before, [(one.clientX + other.clientX) / 2, (one.clientY + other.clientY) / 2]);
  };
  for (const type of ["touchstart", "touchmove"])
    frame.addEventListener(type, onTouch, { passive: false });

  let grip = null;
  frame.addEventListener("dragstart", (event) => event.preventDefault());
  frame.addEventListener(
    "pointerdown",
    ({ pointerType, button, target, offsetX, offsetY, clientX, clientY }) => {
      const onScrollbar =
        target === frame && (offsetX >= frame.clientWidth || offsetY >= frame.clientHeight);
      const holds = pointerType === "mouse" && button === 0 && !onScrollbar && !isMap();
      grip = holds ? { clientX, clientY, left: frame.scrollLeft, top: frame.scrollTop } : null;
    },
  );
  frame.addEventListener("pointermove", (event) => {
    if (!grip || !event.buttons) return;
    const [x, y] = [event.clientX - grip.clientX, event.clientY - grip.clientY];
    // Once captured, the pointer's release no longer clicks what lies under it.
    if (Math.hypot(x, y) > DRAG_THRESHOLD) frame.setPointerCapture(event.pointerId);
    if (frame.hasPointerCapture(event.pointerId)) frame.scrollTo(grip.left - x, grip.top - y);
  });
  frame.addEventListener("pointerup", () => (grip = null));

  return {
    zoomBy,
    middle,
    bring,
    fit: () => isMap() || setZoom(fitting()),
    // An empty sheet to draw on. A map flows like text, and does not zoom.
    blank(forMap) {
      frame.classList.toggle("map", forMap);
      frame.replaceChildren(
        html("div", { class: "sizer" }, (sheet = html("div", { class: "sheet" }))),
      );
      return sheet;
    },
    // The whole scene if its text stays readable, and otherwise the part around `focus` or its start.
    open(focus) {
      if (!isMap())
        focus ??= [...sheet.querySelectorAll(".tile")].sort(
          (a, b) => a.offsetLeft - b.offsetLeft,
        )[0];
      if (!isMap()) setZoom(Math.max(READABLE, fitting()));
      frame.scrollTo(0, 0);
      const { x, y, width, height } = frame.getBoundingClientRect();
      // Where a thing comes from is the first question, so more of that side is in view.
      if (focus) bring(focus, [x + width * (width > 600 ? 0.62 : 0.5), y + height / 2]);
    },
    save: () => [zoom, frame.scrollLeft, frame.scrollTop],
    restore([value, left, top]) {
      setZoom(value);
      frame.scrollTo(left, top);
    },
  };
};
