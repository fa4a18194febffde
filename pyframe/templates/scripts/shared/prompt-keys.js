// Keyboard access to the words of a marked text. The text is one tab stop, in which the arrow keys move.

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

addEventListener("keydown", (event) => {
  const word = event.target;
  if (!word.matches(".prompt [role=button]")) return;
  if (event.key === "Enter" || event.key === " ") {
    event.preventDefault();
    word.click();
  } else if (event.key in STEPS) {
    event.preventDefault();
    (STEPS[event.key] > 0 ? word.nextElementSibling : word.previousElementSibling)?.focus();
  }
});
addEventListener("focusin", ({ target: word }) => {
  if (!word.matches(".prompt [role=button]")) return;
  word.parentElement.querySelector('[tabindex="0"]').tabIndex = -1;
  word.tabIndex = 0;
});
