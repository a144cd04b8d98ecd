// The designs by topic and the learners by model. Each entry of a menu has a `group` and a `description`.

export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const grouped = (entries) => [...Map.groupBy(Object.entries(entries), ([, { group }]) => group)];

export function optionGroups(entries) {
  return grouped(entries).map(([label, members]) => {
    const group = make("optgroup", { label });
    group.append(...members.map(([name, { description }]) => make("option", { text: name, title: description })));
    return group;
  });
}

// A heading for each topic, over its designs and their descriptions.
export function gallery(designs, choose) {
  return grouped(designs).flatMap(([topic, members]) => {
    const cards = make("div");
    for (const [name, { description }] of members) {
      const card = cards.appendChild(make("button", { onclick: () => choose(name) }));
      card.append(make("b", { textContent: name }), " ", description);
    }
    return [make("h2", { textContent: topic }), cards];
  });
}
