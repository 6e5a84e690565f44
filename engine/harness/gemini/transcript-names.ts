/** A main chat's file has only the start of its id in its name, so its `sessionId` is that whole name. */
export const CHAT_PREFIX = "session-";
