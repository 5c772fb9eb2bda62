// WCAG AA asks for a contrast of 4.5 for text, and 3 for charts and the edges of fields. Disabled controls are exempt.
() => {
  const channels = (colour) => [...colour.match(/[\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (top, below) => below.map((it, at) => top[at] * top[3] + it * (1 - top[3]));
  const behind = (it) => (it ? over(channels(getComputedStyle(it).backgroundColor), behind(it.parentElement)) : [255, 255, 255]);
  const opacity = (it) => (it ? getComputedStyle(it).opacity * opacity(it.parentElement) : 1);
  const linear = (it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
  const luminance = (colour) => [0.2126, 0.7152, 0.0722].reduce((sum, it, at) => sum + it * linear(colour[at] / 255), 0);
  const faults = new Set();
  let texts = 0;
  for (const element of document.querySelectorAll("#page *")) {
    if (!element.checkVisibility() || element.closest(":disabled, .faded, title")) continue;
    const check = (colour, least, ground) => {
      const [red, green, blue, alpha] = channels(colour);
      const back = behind(ground);
      const [a, b] = [over([red, green, blue, alpha * opacity(element)], back), back].map((it) => luminance(it) + 0.05);
      const ratio = Math.max(a / b, b / a);
      if (!(ratio >= least)) faults.add(`${element.localName}.${element.getAttribute("class")}: ${ratio.toFixed(2)}`);
    };
    const style = getComputedStyle(element);
    if ([...element.childNodes].some((it) => it.nodeType === Node.TEXT_NODE && it.data.trim())) {
      texts++;
      check(style.color, 4.5, element);
    }
    if (element.matches("[placeholder]")) {
      for (const part of [null, "::placeholder"]) check(getComputedStyle(element, part).color, 4.5, element);
      check(style.borderTopColor, 3, element.parentElement);
    }
    if (element.matches(".bar, .swatch")) check(style.backgroundColor, 3, element.parentElement);
    if (element.matches("rect")) check(style.fill, 3, element.parentElement);
  }
  return texts ? [...faults] : ["no text was checked"];
}
