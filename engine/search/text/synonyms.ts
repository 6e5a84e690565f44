import { pairKey } from "./term-key.ts";
import { stemKey } from "./words.ts";

// Each line is a group of wordings that can stand for one another. A wording is one word, or two with a hyphen between.
const SAME_MEANING = `
  get fetch retrieve obtain read load
  get show display view see
  list enumerate browse show
  search find look lookup query locate discover
  create add make new insert
  create generate make build produce draw
  update edit modify change alter patch set
  delete remove erase drop destroy clear discard
  write save store persist
  run execute exec invoke evaluate
  start launch begin
  stop kill terminate halt abort cancel end
  close quit exit
  open navigate visit
  send post publish
  reply respond answer
  copy duplicate clone
  move rename
  calculate compute
  check verify validate test
  convert transform
  summarize summarise summary
  analyze analyse analysis
  compare diff difference
  buy purchase order shop
  book reserve reservation
  click press tap
  scrape crawl extract
  login signin authenticate auth
  undo revert rollback restore
  remember memory memorize recall
  issue bug ticket defect
  pr pull-request mr merge-request
  directory folder dir
  repository repo
  database db sql
  document doc
  documentation docs manual
  image picture photo img pic
  screenshot screen-capture snapshot
  video movie film
  music song
  audio sound
  email mail inbox
  message msg dm
  meeting event appointment
  calendar agenda schedule
  task todo
  chart graph plot diagram
  spreadsheet sheet excel workbook
  presentation slide deck powerpoint
  website site webpage web-page
  url link
  web internet online
  shell terminal bash command-line cli
  configuration config setting preference
  information info detail
  statistics stats metric
  error exception failure crash
  user people person member
  customer client
  company business organization org
  price cost quote
  weather forecast
  location place
  route direction
  paper article publication
  news headline
  job career
  package library dependency
  application app
  environment env
  variable var
  kubernetes k8s
  javascript js
  typescript ts
  markdown md
  postgres postgresql pg
  cryptocurrency crypto
  transaction tx
  ci pipeline workflow
`;

function keyOf(wording: string): number {
  const [first = "", second] = wording.split("-");
  return second ? pairKey(stemKey(first), stemKey(second)) : stemKey(first);
}

/** For the key of each wording, the keys of those that can stand for it. The index stores this, so no query builds it. */
export function synonymTable(): Map<number, Set<number>> {
  const table = new Map<number, Set<number>>();
  for (const line of SAME_MEANING.trim().split("\n")) {
    const keys = line.trim().split(" ").map(keyOf);
    for (const key of keys)
      table.set(key, new Set([...(table.get(key) ?? []), ...keys.filter((other) => other !== key)]));
  }
  return table;
}
