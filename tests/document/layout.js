// What is wrong with the layout of the page: each fault is a line of text.
() => {
  const SLACK = 1.5; // px
  for (const fold of document.querySelectorAll(".symreg details")) fold.open = true;
  const page = document.querySelector(".symreg").getBoundingClientRect();
  const faults = [];
  const box = (element) => element.getBoundingClientRect();
  const fault = (kind, element) => faults.push(`${kind}: ${element.textContent.slice(0, 60)}`);
  const follows = (a, b) => b.top >= a.bottom - SLACK || (b.left >= a.right - SLACK && b.bottom > a.top);

  // A formula's box may be narrower than what is in it, so its parts are measured too.
  for (const element of document.querySelectorAll(".symreg :is(math, math > *, td, th, img, .why)")) {
    const { left, right, width } = box(element);
    if (width && (left < page.left - SLACK || right > page.right + SLACK)) fault("clipped", element);
    if (width && element.parentElement.localName === "math" && right > box(element.parentElement).right + SLACK)
      fault("spills", element.parentElement);
  }
  for (const line of document.querySelectorAll(".symreg :is(.step, .display, tr)")) {
    const parts = [...line.querySelectorAll(line.localName === "tr" ? "td, th" : "math:not(.why *), .why")];
    const shown = parts.filter((part) => box(part).width);
    shown.forEach((later, k) => {
      if (!shown.slice(0, k).every((earlier) => follows(box(earlier), box(later)))) fault("out of order", line);
    });
  }
  return faults;
};
