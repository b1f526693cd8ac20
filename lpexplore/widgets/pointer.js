// The browser's half of Pointer in picture.py: a clear sheet over a picture.
function render({ model, el }) {
  const gesture = model.get("gesture");
  el.classList.add("lp-pointer", `lp-${gesture}`);

  function point(event) {
    const box = el.getBoundingClientRect();
    const across = (event.clientX - box.left) / box.width;
    const down = (event.clientY - box.top) / box.height;
    model.set("place", [across, down, event.timeStamp]);
    model.save_changes();
  }

  el.addEventListener("pointerdown", (event) => {
    if (event.button === 0) point(event);
  });
  el.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && gesture === "drag") point(event);
  });
}

export default { render };
