for (const button of document.querySelectorAll("button.copy")) {
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(button.dataset.latex);
      button.textContent = "✓";
      setTimeout(() => (button.textContent = "TeX"), 1000);
    } catch {
      prompt(button.title, button.dataset.latex); // the page may not use the clipboard
    }
  });
}
