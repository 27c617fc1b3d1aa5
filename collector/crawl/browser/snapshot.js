// The page as it is displayed, copied into a document that loads and runs nothing: with what web components
// and frames of its own origin show, and with `mark` on each element whose computed style bears on what a
// reader sees. Nothing that the page wrote may be read back as that mark.
(mark, anchorsMark, mostCharacters) => {
    const RAW_TEXT = /^(script|style|xmp|iframe|noembed|noframes|textarea|title)$/;
    const UNMARKED = /^(script|style|meta|link|title|template)$/;
    const INLINE = /^(span|a|b|i|em|strong|small|time|label)$/;
    const FAR = 900;
    const inert = document.implementation.createHTMLDocument("");
    const channels = colour => colour.match(/[\d.]+/g)?.map(Number) ?? [];

    // `outer` is what the parent passes down. A background is known only where nothing can lie in between.
    const look = (element, outer) => {
        const style = element.ownerDocument.defaultView.getComputedStyle(element), said = [];
        const say = (...names) => said.push(...names.map(name => `${name}:${style.getPropertyValue(name)}`));
        const isFar = name => Math.abs(parseFloat(style.getPropertyValue(name))) > FAR;
        if (style.display === "none" || (INLINE.test(element.localName) && !style.display.startsWith("inline")))
            say("display", "float", "position");
        if (!element.childElementCount && /icon|symbols|awesome/i.test(style.fontFamily.split(",")[0]))
            said.push(`font-family:${style.fontFamily.split(",")[0]}`);
        if (style.contentVisibility === "hidden") say("content-visibility");
        if (style.opacity < 0.05) say("opacity", "animation-name");
        if (style.clipPath !== "none") say("clip-path");
        if (style.scale !== "none") say("scale");
        if (style.filter !== "none") say("filter");
        if (style.overflowY !== "visible" && Math.min(parseFloat(style.height), parseFloat(style.width)) < 1.5)
            if (element.offsetHeight < 2 || element.offsetWidth < 2) say("overflow", "height", "width");
        if (style.clip !== "auto" && /absolute|fixed/.test(style.position)) say("clip");
        if (isFar("text-indent")) say("text-indent");
        if (style.transform !== "none" || style.position !== "static" || isFar("margin-left") || isFar("margin-top")) {
            const box = element.getBoundingClientRect(), view = element.ownerDocument.defaultView;
            if (box.right + view.scrollX < -FAR || box.bottom + view.scrollY < -FAR || box.left > 10 * FAR)
                if (/absolute|fixed/.test(style.position) || isFar("left") || isFar("margin-left") || isFar("margin-top")
                    || (style.transform !== "none" && box.width <= view.innerWidth)) said.push("text-indent:-9999px");
            if (/^matrix\((0, 0,|[^,]+, 0, 0, 0,)/.test(style.transform) && style.animationName === "none") said.push("scale:0");
        }
        const paper = channels(style.backgroundColor), ink = channels(style.color);
        let background = paper.length === 3 ? paper : outer.background;
        if (style.backgroundImage !== "none" || (paper.length > 3 && (paper[3] > 0 || style.position !== "static")))
            background = null;
        const isGradient = outer.isGradient || style.backgroundClip === "text";
        const blends = !isGradient && style.color.startsWith("rgb")
            && (ink[3] < 0.05 || Boolean(background?.every((level, at) => Math.abs(level - ink[at]) < 6)));
        const isTiny = parseFloat(style.fontSize) < 2.5;
        if (style.visibility !== outer.visibility) say("visibility");
        if (isTiny !== outer.isTiny) say("font-size");
        if (blends !== outer.blends) said.push(blends ? "color:transparent" : "color:initial");
        return {said: said.join(";"), background, isGradient, blends, isTiny, visibility: style.visibility};
    };
    const CANVAS = {background: null, blends: false, isTiny: false, visibility: "visible"};

    const copied = (node, outer) => {
        if (node.nodeType === Node.COMMENT_NODE) return inert.createComment(node.data.replaceAll(">", "&gt;"));
        if (node.nodeType !== Node.ELEMENT_NODE) return inert.createTextNode(node.nodeType === Node.TEXT_NODE ? node.data : "");
        const copy = inert.importNode(node, false), name = copy.localName.toLowerCase();
        for (const attribute of [...copy.attributes])
            if (attribute.name.toLowerCase() === mark) copy.removeAttributeNode(attribute);
        const isTop = node === node.ownerDocument.documentElement;
        if (isTop && node.ownerDocument === document && !matchMedia("(prefers-color-scheme: dark)").matches
            && !getComputedStyle(node).colorScheme.includes("dark")) outer = {...outer, background: [255, 255, 255]};
        const own = UNMARKED.test(name) || !node.isConnected ? outer : look(node, outer);
        if (isTop || (own !== outer && own.said)) copy.setAttribute(mark, own.said);
        if (node.ownerDocument !== document)
            for (const address of ["href", "src"])
                if (node.hasAttribute(address) && typeof node[address] === "string") copy.setAttribute(address, node[address]);
        if (name === "iframe" || name === "frame") return framed(node, copy, own);
        if (RAW_TEXT.test(name)) {
            // Such text is written out as it is, so it could end its element and go on as markup.
            const ending = new RegExp(`<(?=/(?:${name}|body|html)|script)`, "gi");
            const isLocal = name === "style" && node.getRootNode() !== document;
            const isEscaped = name === "title" || name === "textarea";
            copy.textContent = isLocal ? "" : isEscaped ? node.textContent : node.textContent.replace(ending, "\\u003c");
        } else if (name !== "noscript") {
            const slotted = node.assignedNodes?.() ?? [];
            const children = (node.shadowRoot ?? (copy.content?.nodeType ? node.content : node)).childNodes;
            const holder = copy.content?.nodeType ? copy.content : copy;
            for (const child of slotted.length ? slotted : children) holder.appendChild(copied(child, own));
        }
        return copy;
    };

    // A frame's text follows the frame. Another origin's is that site's own, and is left to it.
    const framed = (frame, copy, own) => {
        const body = frame.contentDocument?.body;
        if (!body?.innerText?.trim() || frame.offsetWidth < 2 || frame.offsetHeight < 2) return copy;
        const both = inert.createDocumentFragment(), shown = inert.createElement("div");
        if (own.said) shown.setAttribute(mark, own.said);
        shown.append(...copied(body, CANVAS).childNodes);
        for (const meta of frame.contentDocument.head?.querySelectorAll("meta[name=robots i], meta[name^=tdm i]") ?? [])
            shown.append(copied(meta, CANVAS));
        both.append(copy, shown);
        return both;
    };

    const root = document.documentElement && copied(document.documentElement, CANVAS);
    // In most apps `#/item?id=5` is a page of its own. In some, as a link to one of this page's headings shows, it is an anchor.
    const [route, query] = location.hash.split("?"), isAnchor = link => {
        const id = link.hash?.startsWith(`${route || "#/"}?id=`) && new URLSearchParams(link.hash.split("?")[1]).get("id");
        return id && isNaN(id) && link.hash.split("?")[1] !== query && document.getElementById(id)?.matches("h1, h2, h3, h4, h5, h6");
    };
    root?.toggleAttribute(anchorsMark, [...document.links].some(isAnchor));
    // Links are relative to the address that the page has given itself.
    const own = new URL(actions.address()), fetched = new URL(performance.getEntriesByType("navigation")[0]?.name ?? own);
    if (own.pathname !== fetched.pathname && !document.querySelector("base[href]"))
        root?.querySelector("head")?.prepend(Object.assign(inert.createElement("base"), {href: own.origin + own.pathname}));
    const html = (document.doctype ? "<!DOCTYPE html>" : "") + (root?.outerHTML ?? "");
    return [html.length > mostCharacters ? null : html.toWellFormed(), document.body?.innerText.trim().length ?? 0];
}
