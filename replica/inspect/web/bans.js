// The list of bans, and the question that comes before each new one.

import { get } from "./api.js";
import { chosen } from "./choices.js";
import { byId, child, inputById, list, make, onClick, onPick, onSubmit, setText } from "./dom.js";
import { count, counted, nameOf } from "./format.js";
import { act, sentenceOf, toast } from "./notices.js";
import { Rows } from "./rows.js";

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const dialog = /** @type {HTMLDialogElement} */ (byId("ban-dialog"));
/** @type {Rows<import("./api.js").Ban>} */
const rows = new Rows(child(byId("ban-table"), 1), (ban) => ban.target);
/** The targets whose Lift has been pressed, until they leave the list. @type {Set<string>} */
const lifting = new Set();

/** @param {import("./api.js").Overview} overview */
export function showBans({ bans, banCount }) {
  byId("ban").hidden = byId("ban-form").hidden = !bans;
  byId("no-ban-list").hidden = !!bans;
  for (const target of lifting) if (!bans?.some((ban) => ban.target === target)) lifting.delete(target);
  if (chosen.tab !== "bans" || !bans) return;
  const create = () => make("tr", "", make("td"), make("td", "dim"), make("td", "wraps"), make("td", "n", make("button")));
  rows.show(bans, create, (row, { target, until, reason }, present) => {
    const end = until === "forever" ? until : `until ${dates.format(new Date(until))}`;
    [target, end, reason].forEach((text, i) => setText(child(row, i), text));
    const button = child(child(row, 3), 0);
    // A disabled button would lose the keyboard's focus.
    Object.assign(button, { ariaDisabled: String(!present), ariaLabel: `Lift the ban of ${target}` });
    button.dataset.target = present ? target : "";
    setText(button, present ? "Lift" : "Lifted");
  });
  const cut = `The first ${bans.length} of ${count(banCount)}. The console's bans command lists them all.`;
  setText(byId("ban-note"), bans.length < banCount ? cut : banCount ? "" : "Nobody is banned.");
}

/** @param {string} target */
async function lift(target) {
  if (!target || lifting.has(target)) return;
  lifting.add(target);
  if (!(await act("unban", target))) lifting.delete(target);
}

/** @param {import("./api.js").BanPreview} preview */
function consequence({ count, silentRooms }) {
  const known = count ? `This disconnects ${counted(count, "client")}:` : "No client is connected from there.";
  return silentRooms ? `${counted(silentRooms, "room")} did not answer, so more may go. ${known}` : known;
}

/**
 * Says who would be disconnected, and asks whether to go on.
 * @param {string} target a client's ID, an address or a prefix
 * @param {string} reason
 */
export async function askToBan(target, reason) {
  /** @type {import("./api.js").BanPreview} */
  let preview;
  try {
    preview = await get("ban-preview", { target });
  } catch (problem) {
    toast(sentenceOf(problem), true);
    return;
  }
  const names = preview.clients.map((client) => (client.room ? `${nameOf(client)}, in ${client.room}` : nameOf(client)));
  if (preview.count > names.length) names.push(`and ${count(preview.count - names.length)} more`);
  setText(byId("ban-question"), `Ban ${preview.target}?`);
  setText(byId("ban-consequence"), consequence(preview));
  list(byId("ban-clients"), names, () => make("li"), (item, name) => setText(item, name));
  inputById("ban-reason").value = reason;
  dialog.dataset.target = preview.target;
  dialog.showModal();
}

export function startBans() {
  onPick(byId("ban-table"), "target", lift);
  onSubmit(byId("ban-form"), () => askToBan(inputById("ban-address").value.trim(), ""));
  onClick("ban-cancel", () => dialog.close());
  onSubmit(child(dialog, 0), async () => {
    dialog.close();
    const banned = await act("ban", dialog.dataset.target ?? "", inputById("ban-time").value, inputById("ban-reason").value);
    if (banned) inputById("ban-address").value = "";
  });
}
