// The page's language, and its translations. The gateway takes them from the bot's own .po files.

const KEPT_LANGUAGE = "mullbot.language";

const asked = new URLSearchParams({ language: localStorage.getItem(KEPT_LANGUAGE) ?? "", locale: navigator.language });
const served = await (await fetch(`static/words.json?${asked}`)).json();
const texts = new Map(Object.entries(served.texts));

export const { language } = served;
// The browser's own variety of the language, if it has one, decides how numbers and dates look.
export const locale = navigator.languages.find((tag) => tag.split("-")[0] === language) ?? language;
document.documentElement.lang = language;

const PLURALS = new Intl.PluralRules(language);
const FIRST_FORMS = ["one", "few"]; // any other number takes the last

/** Translates and fills in a text. One that has {count} takes the plural form for `number`. */
export function _(message, values = {}, number = values.count) {
  const forms = texts.get(message) ?? [message];
  const form = forms[FIRST_FORMS.indexOf(PLURALS.select(number))] ?? forms.at(-1);
  return form.replace(/\{(\w+)\}/g, (slot, name) => values[name]);
}

/** Loads the page again, if the person's language is another. A draft outlasts that. */
export function switchTo(wanted) {
  if (wanted === language) return;
  localStorage.setItem(KEPT_LANGUAGE, wanted);
  location.reload();
}
