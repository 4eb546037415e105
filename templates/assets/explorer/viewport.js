// Pan and zoom. Panning is the frame's own scrolling, so keys, touch and focus need no code.
Lineage.viewport = (frame, onChange) => {
  const DRAG_THRESHOLD = 4;
  const picture = () => frame.querySelector("svg");
  const scale = () => picture().getBoundingClientRect().width / picture().viewBox.baseVal.width;
  let zoom = null; // until it is set, the style sheet sizes the picture

  // The page's own picture shows whole. One that grows larger scrolls inside the frame.
  const hold = () => (frame.style.maxHeight ||= `max(78vh, ${frame.offsetHeight}px)`);

  function setZoom(value) {
    zoom = value ? Math.min(4, Math.max(0.05, value)) : null;
    if (zoom) hold();
    frame.classList.toggle("zoomed", zoom !== null);
    frame.style.setProperty("--zoom", zoom ?? "");
  }

  // Zoom, keeping the point of the picture at (x, y) of the window where it is.
  function zoomBy(factor, x, y) {
    const seen = frame.getBoundingClientRect();
    x ??= seen.x + seen.width / 2;
    y ??= seen.y + seen.height / 2;
    const before = picture().getBoundingClientRect();
    frame.style.minHeight = `${frame.offsetHeight}px`;
    setZoom(scale() * factor);
    const after = picture().getBoundingClientRect();
    const grown = after.width / before.width;
    frame.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
    onChange();
  }

  function fit() {
    const { width, height } = picture().viewBox.baseVal;
    setZoom(Math.min(1, (frame.offsetWidth - 1) / width, (frame.offsetHeight - 1) / height));
    onChange();
  }

  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch on a trackpad also comes this way
    event.preventDefault();
    zoomBy(2 ** (-Math.max(-50, Math.min(50, event.deltaY)) / 150), event.clientX, event.clientY);
  };
  frame.addEventListener("wheel", onWheel, { passive: false });

  let grip = null;
  frame.addEventListener("dragstart", (event) => event.preventDefault());
  frame.addEventListener("pointerdown", ({ pointerType, button, target, clientX, clientY }) => {
    const holds = pointerType === "mouse" && button === 0 && target !== frame;
    grip = holds ? { clientX, clientY, left: frame.scrollLeft, top: frame.scrollTop } : null;
  });
  frame.addEventListener("pointermove", (event) => {
    if (!grip || !event.buttons) return;
    const [x, y] = [event.clientX - grip.clientX, event.clientY - grip.clientY];
    // Once captured, the pointer's release no longer clicks what lies under it.
    if (Math.hypot(x, y) > DRAG_THRESHOLD) frame.setPointerCapture(event.pointerId);
    if (frame.hasPointerCapture(event.pointerId)) frame.scrollTo(grip.left - x, grip.top - y);
  });
  frame.addEventListener("pointerup", () => (grip = null));
  frame.addEventListener("scrollend", onChange);

  return {
    zoomBy,
    fit,
    show(next) {
      hold();
      frame.replaceChildren(next);
    },
    save: () => [
      +(zoom ?? 0).toFixed(3),
      Math.round(frame.scrollLeft),
      Math.round(frame.scrollTop),
    ],
    restore([value, left, top]) {
      setZoom(value);
      frame.scrollTo(left || 0, top || 0);
    },
  };
};
