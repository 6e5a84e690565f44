import { html } from "./html.ts";

export const PAGE_STYLE = html`<style>
:root { color-scheme: light dark; --page: #f6f6f3; --card: #fff; --ink: #1d2127; --soft: #5d6570; --rule: #e3e4e1;
  --data: #3b6fd4; --pale: #ccdaf5; --good: #147a4b; --warn: #8a5a00; --code: #f1f2ef;
  --s1: #e08a1e; --s2: #1d9a8a; --s3: #a45bc4; --s4: #d1506a }
@media (prefers-color-scheme: dark) {
  :root { --page: #121418; --card: #1b1e24; --ink: #e7e9ec; --soft: #9ba3ae; --rule: #2e333b;
    --data: #6f9bf0; --pale: #2b3a58; --good: #52c98f; --warn: #e6b455; --code: #262a32;
    --s1: #f0a94e; --s2: #45c2b1; --s3: #c58ae0; --s4: #ec7f94 }
}
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 58rem; padding: 2.5rem 1rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.8rem; line-height: 1.2 }
h2 { margin: 0 0 .3rem; font-size: 1.2rem }
h3 { margin: 0; font-size: 1rem }
p { margin: .4rem 0 }
.soft, figcaption, th, dt, footer { color: var(--soft) }
.warning { color: var(--warn) }
section, dl div { background: var(--card); border: 1px solid var(--rule); border-radius: 10px }
section { margin: 1rem 0; padding: 1.4rem }
footer { font-size: .85rem }
dl { display: grid; grid-template-columns: repeat(4, 1fr); gap: 1rem; margin: 1.5rem 0 1rem }
dl div { padding: .8rem 1.4rem }
dt { font-size: .85rem }
dd { margin: 0; font-size: 1.6rem; font-weight: 600 }

ol { margin: 0; padding: 0; list-style: none }
li { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: 0 1rem; margin-top: 1rem; padding-top: 1rem;
  border-top: 1px solid var(--rule) }
.saving { color: var(--good); font-size: 1.3rem; font-weight: 600; line-height: 1.15 }
.saving small { display: block; font-size: .8rem; font-weight: 400 }
code { display: block; margin-top: .15rem; padding: .4rem .7rem; border-radius: 6px; background: var(--code);
  color: var(--ink); font: .85rem/1.5 ui-monospace, monospace; user-select: all }

table { width: 100%; margin: 1.2rem 0; border-collapse: collapse }
th { font-size: .85rem; font-weight: 500; border-bottom: 1px solid var(--rule) }
th, td { padding: .25rem 0 .25rem 1rem; text-align: right; white-space: nowrap; width: 5.5rem }
th:first-child, td:first-child { width: auto; padding-left: 0; text-align: left; white-space: normal }
th.drawn, td.drawn { width: 32%; text-align: left }
.bar { display: block; height: .7rem; min-width: 1px; border-radius: 2px; background: var(--data) }
tr.chosen { color: var(--good); font-weight: 600 }

figure { margin: 1.2rem 0 }
figcaption, .ends, .plot { font-size: .85rem }
.plot { position: relative; height: 11rem }
.scaled { margin: 1.2rem 0 .3rem 3rem }
.labelled { height: 9rem; margin: 2rem 0 3rem }
.plot i { position: absolute; left: 0; right: 0; border-top: 1px solid var(--rule) }
.plot b { position: absolute; right: 100%; top: -.75em; padding-right: .5rem; color: var(--soft);
  font-style: normal; font-weight: 400; white-space: nowrap }
.ends { display: flex; justify-content: space-between; margin-left: 3rem; color: var(--soft) }
.plot svg, .columns { position: absolute; inset: 0; width: 100%; height: 100% }
polygon { fill: var(--data); opacity: .16 }
polyline { fill: none; stroke: var(--data); stroke-width: 1.5; stroke-linejoin: round; vector-effect: non-scaling-stroke }
.columns { display: flex; justify-content: space-around }
.columns div { position: relative; flex: 1; max-width: 7rem }
.columns span { position: absolute; inset: auto 12% 0; border-radius: 3px 3px 0 0; background: var(--data) }
.columns span:has(u) { display: flex; flex-direction: column-reverse; overflow: hidden; background: none }
.s0 { background: var(--data) } .s1 { background: var(--s1) } .s2 { background: var(--s2) }
.s3 { background: var(--s3) } .s4 { background: var(--s4) } .s5 { background: var(--soft) }
.legend { display: flex; flex-wrap: wrap; gap: .1rem 1.1rem; margin-left: 3rem; font-size: .85rem }
.legend i { display: inline-block; width: .7rem; height: .7rem; margin-right: .35rem; border-radius: 2px }
.columns .behind { background: var(--pale) }
.columns .current span { background: var(--soft) }
.columns .chosen span { background: var(--good) }
.columns .chosen { color: var(--good) }
.columns em, .columns small { position: absolute; left: 50%; transform: translateX(-50%); font-size: 1em;
  font-style: normal; text-align: center; white-space: nowrap }
.columns small { top: 100%; padding-top: .2rem; color: var(--soft) }
.columns strong { display: block; color: var(--ink); font-weight: 600 }

@media (max-width: 40rem) {
  body { padding: 1.5rem .6rem; font-size: 14px }
  h1 { font-size: 1.45rem }
  section, dl div { padding: .9rem }
  dl { grid-template-columns: 1fr 1fr; gap: .6rem }
  li { grid-template-columns: minmax(0, 1fr) }
  .saving small { display: inline }
  th, td { width: 1%; padding-left: .6rem }
  .drawn, .wide th:nth-child(3), .wide td:nth-child(3) { display: none }
  table { font-size: .85rem }
  .labelled { font-size: .6rem }
  .labelled :has(> :nth-child(9)) > [class=""] em { display: none }
}
</style>`;
