import { problemOf, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { problemText } from "../base/notice.ts";
import type { Capability } from "../capability/types.ts";
import { noticeResult } from "./call-result.ts";
import type { Session } from "./session.ts";
import { assertNotMisplaced, textList } from "./tool-input.ts";

const MAX_IDS = 50;

async function pin({ router, tools }: Session, ids: readonly string[]): Promise<JsonObject> {
  if (ids.length === 0 || ids.length > MAX_IDS) throw new RouterError("usage", `"ids" must hold 1 to ${MAX_IDS} ids.`);
  const real = await tools.realTools();
  const capabilities: Capability[] = [];
  const unknown: string[] = [];
  for (const id of new Set(ids)) {
    try {
      capabilities.push((await router.target(real.idOf(id) ?? id)).capability);
    } catch (error) {
      unknown.push(problemText(problemOf(error)));
    }
  }
  const promotions = await real.promote(capabilities, { pins: true });
  const isAnyPinned = promotions.some((promotion) => "name" in promotion);
  const isDelivered = isAnyPinned && (await tools.deliver());
  const lines = promotions.map((promotion) => {
    const { id } = promotion;
    if ("refusal" in promotion) return `${id} is not pinned: ${promotion.refusal}. Use call_capability.`;
    const caveat = isDelivered ? "" : " If you do not have that tool, use call_capability.";
    return `Pinned ${id} as ${promotion.name}.${caveat}`;
  });
  return { ...noticeResult([...lines, ...unknown]), isError: !isAnyPinned };
}

async function unpin({ tools }: Session, ids: readonly string[]): Promise<JsonObject> {
  const removed = (await tools.realTools()).unpin(ids);
  if (removed.length === 0) return noticeResult(["Nothing to unpin."]);
  await tools.deliver();
  return noticeResult([`Unpinned ${removed.join(", ")}. call_capability still works.`]);
}

export async function activate(session: Session, input: JsonObject, isOff: boolean): Promise<JsonObject> {
  session.router.workspace.current();
  if (!session.tools.mode.canPromote) {
    throw new RouterError("refused", "Tools cannot be pinned in this session.", { fix: "Use call_capability." });
  }
  assertNotMisplaced(input, "ids", ["off"], 'Give the ids as a list in "ids".');
  return (isOff ? unpin : pin)(session, textList(input, "ids"));
}
