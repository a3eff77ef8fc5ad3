// Lists the outputs, receivers and disks that are not working, or that have lost something. Cameras have their tiles.

function describe(part) {
  const lost = Object.entries(part.lost).map(([what, count]) => `${what}: ${count}`).join(", ");
  const state = part.state === "ok" ? `${part.name} works again.` : `${part.name} is ${part.state}: ${part.reason}.`;
  return lost ? `${state} Lost ${lost}.` : state;
}

export function showHealth(list, parts) {
  const troubled = parts.filter(part => part.kind !== "camera" && (part.state !== "ok" || Object.keys(part.lost).length));
  list.hidden = troubled.length === 0;
  list.replaceChildren(...troubled.map(part => {
    const row = document.createElement("li");
    row.textContent = describe(part);
    row.classList.toggle("failing", part.state !== "ok");
    return row;
  }));
}
