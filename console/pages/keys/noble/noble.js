/*! @noble/ciphers@2.5.0 @noble/curves@2.5.2 @noble/hashes@2.5.1 | MIT | Copyright Paul Miller and contributors | /assets/noble-license.txt */
function Ft(e){return e instanceof Uint8Array||ArrayBuffer.isView(e)&&e.constructor.name==="Uint8Array"&&"BYTES_PER_ELEMENT"in e&&e.BYTES_PER_ELEMENT===1}var kt=e=>e?
`"${e}" `:"";function ke(e,t=""){if(typeof e!="boolean")throw new TypeError(kt(t)+"expected boolean, got type="+typeof e);return e}function Ct(e,t=""){if(typeof e!=
"number")throw new TypeError(kt(t)+"expected number, got "+typeof e);if(!Number.isSafeInteger(e)||e<0)throw new RangeError(kt(t)+"expected integer >= 0, got "+e);
return e}function H(e,t,n=""){if(Ft(e)&&(t===void 0||e.length===t))return e;t!==void 0&&Ct(t,"length");let o=Ft(e),r=t!==void 0?` of length ${t}`:"",i=o?`length\
=${e.length}`:`type=${typeof e}`,s=kt(n)+"expected Uint8Array"+r+", got "+i;throw o?new RangeError(s):new TypeError(s)}function de(e,t=!0){if(t!==!0&&t!==!1)throw new TypeError('"checkFinished" expected boolean, got type='+typeof t);if(e.destroyed)throw new Error("hash was destr\
oyed");if(t&&e.finished)throw new Error("digest() was already called")}function Ce(e,t){H(e,void 0,"output");let n=t.outputLen;if(!(e.length>=n))throw new RangeError(
'"output" expected length >= '+n)}function lt(e){return new Uint32Array(e.buffer,e.byteOffset,Math.floor(e.byteLength/4))}function J(...e){for(let t=0;t<e.length;t++)e[t].fill(0)}var K=new Uint8Array(new Uint32Array([287454020]).buffer)[0]===68;function Zn(e){return e<<24&4278190080|e<<8&16711680|e>>>8&65280|e>>>24&255}function $n(e){for(let t=0;t<e.length;t++)e[t]=Zn(e[t]);return e}var rt=K?e=>e:$n;function Bt(e,t){return!e.byteLength||!t.byteLength?!1:e.buffer===t.buffer&&e.byteOffset<t.byteOffset+t.byteLength&&t.byteOffset<e.byteOffset+e.byteLength}function Pe(e,t){
if(Bt(e,t)&&e.byteOffset<t.byteOffset)throw new RangeError("complex overlap of input and output is not supported")}function ze(e,t){if(e=H(e),t=H(t),e.length!==t.length)return!1;let n=0;for(let o=0;o<e.length;o++)n|=e[o]^t[o];return n===0}function Yn(e,t,n=0){for(let o=n;o<e.length;o++)if(Ft(e[o]))throw new TypeError(t?"AAD expected as a single argument":"AAD not supported")}function Hn(e){if(!e)
return!0;let t=new Error("cannot encrypt() twice with same key + nonce");throw Object.defineProperty(t,"code",{value:"ERR_CIPHER_ENCRYPT_TWICE"}),t}var Ze=(e,t)=>{
function n(o,...r){if(H(o,void 0,"key"),e.nonceLength!==void 0){let p=r[0];H(p,e.varSizeNonce?void 0:e.nonceLength,"nonce"),r[0]=Pt(p)}let i=e.tagLength,s=e.nonceLength!==
void 0?1:0;e.withAAD||Yn(r,!1,s),e.withAAD&&r[s]!==void 0&&H(r[s],void 0,"AAD");let c=t(o,...r),u=(p,y)=>{if(y!==void 0){if(p!==2)throw new TypeError("cipher ou\
tput not supported");H(y,void 0,"output")}},l=!1;return{encrypt(p,y){return l=Hn(l),H(p,void 0,"data"),u(c.encrypt.length,y),c.encrypt(p,y)},decrypt(p,y){if(H(p,
void 0,"data"),i&&p.length<i)throw new Error('"ciphertext" expected length >= tagLength='+i);return u(c.decrypt.length,y),c.decrypt(p,y)}}}return Object.assign(
n,e),n};function pe(e,t,n=!0){if(Ct(e,"expectedLength"),ke(n,"onlyAligned"),t===void 0)return new Uint8Array(e);if(H(t,e,"output"),n&&!Rt(t))throw new Error("in\
valid output, must be aligned");return t}function Rt(e){return e.byteOffset%4===0}function Pt(e){H(e);let t=new Uint8Array(e.length);return t.set(e),t}var Vn=Uint32Array.of(1634760805,824206446,2036477238,1797285236),Xn=Uint32Array.of(1634760805,857760878,2036477234,1797285236);function P(e,t){return e<<t|e>>>
32-t}var zt=64,Gn=16,Ye=4294967295,$e=Uint32Array.of();function Wn(e,t,n,o,r,i,s,c){let u=r.length,l=new Uint8Array(zt),d=lt(l),p=K&&Rt(r)&&Rt(i),y=p?lt(r):$e,B=p?
lt(i):$e;for(let S=0;S<u;s++){if(e(t,n,o,d,s,c),K||rt(d),s>=Ye)throw new Error("arx: counter overflow");let O=Math.min(zt,u-S);if(p&&O===zt){let w=S/4;for(let b=0,
g;b<Gn;b++)g=w+b,B[g]=y[g]^d[b];S+=zt;continue}for(let w=0,b;w<O;w++)b=S+w,i[b]=r[b]^l[w];S+=O}}function He(e,t=!1,n,o=8,r=!1,i=20){return(s,c,u,l,d=0)=>{H(s,void 0,
"key"),H(c,void 0,"nonce"),H(u,void 0,"data");let p=u.length,y=l!==void 0;if(l=pe(p,l,!1),y&&Pe(u,l),Ct(d),d<0||d>=Ye)throw new Error("arx: counter overflow");let B=[],
S=s.length,O,w;if(S===32)B.push(O=Pt(s)),w=Xn;else if(S===16&&t)O=new Uint8Array(32),O.set(s),O.set(s,16),w=Vn,B.push(O);else return H(s,32,"arx key"),l;(!K||!Rt(
c)||y&&Bt(c,l))&&B.push(c=Pt(c));let b=lt(O);if(n){if(c.length!==24)throw new Error("arx: extended nonce must be 24 bytes");let h=c.subarray(0,16);if(K)n(w,b,lt(
h),b);else{let E=rt(Uint32Array.from(w));n(E,b,lt(h),b),J(E),rt(b)}c=c.subarray(16)}else K||rt(b);let g=16-o;if(g!==c.length)throw new Error(`arx: nonce must be\
 ${g} or 16 bytes`);if(g!==12){let h=new Uint8Array(12);h.set(c,r?0:12-c.length),c=h,B.push(c)}let _=rt(lt(c));try{return Wn(e,w,b,_,u,l,d,i),l}finally{J(...B)}}}function Ve(e,t,n,o,r){let i=pe(e,t,!1);if(t&&(Bt(i,n)||Bt(i,o)))throw new RangeError("output overlapping key or nonce is not supported");if(t&&r&&Bt(i,r))throw new RangeError(
"output overlapping AAD is not supported");return i}var Xe=4194304,Q=1/4194304,Kn=1/4294967296;function W(e,t){return e[t]|e[t+1]<<8|e[t+2]<<16|e[t+3]<<24}function Ge(e,t){let n=0;for(let i=0;i<5;i++){let s=e[t+i]+
n;n=Math.floor(s*Q),e[t+i]=s-n*Xe}let o=e[t+5]+n;n=Math.floor(o/1048576),e[t+5]=o-n*1048576;let r=e[t]+n*5;n=Math.floor(r*Q),e[t]=r-n*Xe;for(let i=1;i<5;i++){let s=e[t+
i]+n;n=s>>>22,e[t+i]=s&4194303}o=e[t+5]+n,n=o>>>20,e[t+5]=o&1048575,r=e[t]+n*5,n=r>>>22,e[t]=r&4194303,e[t+1]+=n}function We(e){let t=e[6],n=e[7],o=e[8],r=e[9],
i=e[10],s=e[11],c=20*n,u=20*o,l=20*r,d=20*i,p=20*s;e[12]=t*t+n*p+o*d+r*l+i*u+s*c,e[13]=t*n+n*t+o*p+r*d+i*l+s*u,e[14]=t*o+n*n+o*t+r*p+i*d+s*l,e[15]=t*r+n*o+o*n+r*
t+i*p+s*d,e[16]=t*i+n*r+o*o+r*n+i*t+s*p,e[17]=t*s+n*i+o*r+r*o+i*n+s*t,Ge(e,12)}function Qn(e,t,n){let o=e[0],r=e[1],i=e[2],s=e[3],c=e[4],u=e[5],l=e[6],d=e[7],p=e[8],
y=e[9],B=e[10],S=e[11],O=e[12],w=e[13],b=e[14],g=e[15],_=e[16],h=e[17],E=20*d,x=20*p,L=20*y,R=20*B,N=20*S,A=20*w,M=20*b,q=20*g,j=20*_,D=20*h;for(let U=0;U<n;U+=
8){let T=t[U],I=t[U+1],v=t[U+2],F=t[U+3],k=t[U+4],C=t[U+5],a=t[U+6],f=t[U+7];o+=T&4194303,r+=(T>>>22|I<<10)&4194303,i+=(I>>>12|v<<20)&4194303,s+=v>>>2&4194303,c+=
(v>>>24|F<<8)&4194303,u+=F>>>14|262144;let m=k&4194303,z=(k>>>22|C<<10)&4194303,Z=(C>>>12|a<<20)&4194303,ot=a>>>2&4194303,st=(a>>>24|f<<8)&4194303,it=f>>>14|262144,
Et=o*O+r*D+i*j+s*q+c*M+u*A+m*l+z*N+Z*R+ot*L+st*x+it*E,mt=o*w+r*O+i*D+s*j+c*q+u*M+m*d+z*l+Z*N+ot*R+st*L+it*x,Tt=o*b+r*w+i*O+s*D+c*j+u*q+m*p+z*d+Z*l+ot*N+st*R+it*
L,_t=o*g+r*b+i*w+s*O+c*D+u*j+m*y+z*p+Z*d+ot*l+st*N+it*R,qt=o*_+r*g+i*b+s*w+c*O+u*D+m*B+z*y+Z*p+ot*d+st*l+it*N,jt=o*h+r*_+i*g+s*b+c*w+u*O+m*S+z*B+Z*y+ot*p+st*d+it*
l,Ut=Et*Q|0,Mt=mt*Q|0,vt=Tt*Q|0,Dt=_t*Q|0,Pn=qt*Q|0,zn=jt*Q|0,je=(Et&4194303)+zn*20,Ue=(mt&4194303)+Ut,Me=(Tt&4194303)+Mt,ve=(_t&4194303)+vt,De=(qt&4194303)+Dt,
Fe=(jt&4194303)+Pn;o=(je&4194303)+(Fe>>>22)*20,r=(Ue&4194303)+(je>>>22),i=(Me&4194303)+(Ue>>>22),s=(ve&4194303)+(Me>>>22),c=(De&4194303)+(ve>>>22),u=(Fe&4194303)+
(De>>>22)}e[0]=o,e[1]=r,e[2]=i,e[3]=s,e[4]=c,e[5]=u}function he(e,t,n,o,r,i=262144){let s=e[6],c=e[7],u=e[8],l=e[9],d=e[10],p=e[11],y=20*c,B=20*u,S=20*l,O=20*d,
w=20*p,b=e[0]+(t&4194303),g=e[1]+((t>>>22|n<<10)&4194303),_=e[2]+((n>>>12|o<<20)&4194303),h=e[3]+(o>>>2&4194303),E=e[4]+((o>>>24|r<<8)&4194303),x=e[5]+(r>>>14|i),
L=b*s+g*w+_*O+h*S+E*B+x*y,R=b*c+g*s+_*w+h*O+E*S+x*B,N=b*u+g*c+_*s+h*w+E*O+x*S,A=b*l+g*u+_*c+h*s+E*w+x*O,M=b*d+g*l+_*u+h*c+E*s+x*w,q=b*p+g*d+_*l+h*u+E*c+x*s,j=L*
Q|0,D=R*Q|0,U=N*Q|0,T=A*Q|0,I=M*Q|0,v=q*Q|0,F=(L&4194303)+v*20,k=(R&4194303)+j,C=(N&4194303)+D,a=(A&4194303)+U,f=(M&4194303)+T,m=(q&4194303)+I;e[0]=(F&4194303)+
(m>>>22)*20,e[1]=(k&4194303)+(F>>>22),e[2]=(C&4194303)+(k>>>22),e[3]=(a&4194303)+(C>>>22),e[4]=(f&4194303)+(a>>>22),e[5]=(m&4194303)+(f>>>22)}function Jn(e,t,n,o,r,i){
t&=268435455,n&=268435452,o&=268435452,r&=268435452,e.fill(0,0,6),e[6]=t&4194303,e[7]=(t>>>22|n<<10)&4194303,e[8]=(n>>>12|o<<20)&4194303,e[9]=o>>>2&4194303,e[10]=
(o>>>24|r<<8)&4194303,e[11]=r>>>14,i&&We(e)}function tr(e,t,n,o){Ge(e,0);let r=e[0],i=e[1],s=e[2],c=e[3],u=e[4],l=e[5],d=r+5,p=d>>>22;d&=4194303;let y=i+p;p=y>>>
22,y&=4194303;let B=s+p;p=B>>>22,B&=4194303;let S=c+p;p=S>>>22,S&=4194303;let O=u+p;p=O>>>22,O&=4194303;let w=l+p;p=w>>>20,w&=1048575;let b=-p,g=~b;r=r&g|d&b,i=
i&g|y&b,s=s&g|B&b,c=c&g|S&b,u=u&g|O&b,l=l&g|w&b;let _=0;for(let h=0;h<4;h++){_=(h===0?(r|i<<22)>>>0:h===1?(i>>>10|s<<12)>>>0:h===2?(s>>>20|c<<2|u<<24)>>>0:(u>>>
8|l<<14)>>>0)+t[h]+Math.floor(_*Kn);let x=_|0;n[o+h*4]=x,n[o+h*4+1]=x>>>8,n[o+h*4+2]=x>>>16,n[o+h*4+3]=x>>>24}}var At=class{blockLen=16;outputLen=16;buffer=new Uint8Array(
16);st=new Float64Array(18);pad=new Uint32Array(4);hasR2=!1;pos=0;finished=!1;destroyed=!1;constructor(t){H(t,32,"key"),Jn(this.st,W(t,0),W(t,4),W(t,8),W(t,12),
!1);for(let n=0;n<4;n++)this.pad[n]=W(t,16+n*4)>>>0}update(t){de(this),H(t);let{buffer:n,st:o}=this,r=t.length,i=0;if(this.pos>0){let u=Math.min(16-this.pos,r);
n.set(t.subarray(0,u),this.pos),this.pos+=u,i+=u,this.pos===16&&(he(o,W(n,0),W(n,4),W(n,8),W(n,12)),this.pos=0)}let s=r-i;if(s>=128&&K&&(t.byteOffset+i&3)===0){
this.hasR2||(We(o),this.hasR2=!0);let u=s-s%32;Qn(o,new Int32Array(t.buffer,t.byteOffset+i,u/4),u/4),i+=u}let c=r-i-(r-i)%16;for(let u=i;u<i+c;u+=16)he(o,W(t,u),
W(t,u+4),W(t,u+8),W(t,u+12));return i+=c,i<r&&(n.set(t.subarray(i),0),this.pos=r-i),this}destroy(){this.destroyed=!0,J(this.buffer,this.pad),this.st.fill(0)}digestInto(t){
de(this),Ce(t,this),this.finished=!0;let{buffer:n,st:o,pad:r}=this,{pos:i}=this;i&&(n[i++]=1,n.fill(0,i),he(o,W(n,0),W(n,4),W(n,8),W(n,12),0)),tr(o,r,t,0)}digest(){
let t=new Uint8Array(16);return this.digestInto(t),this.destroy(),t}};function Ke(e,t,n,o,r,i=20,s=0){let c=e[0],u=t[0],l=t[1],d=t[2],p=t[3],y=e[1],B=n[0],S=n[1],O=r,w=s,b=e[2],g=t[4],_=t[5],h=t[6],E=t[7],x=e[3],L=c,R=u,N=l,A=d,M=p,
q=y,j=B,D=S,U=O,T=w,I=b,v=g,F=_,k=h,C=E,a=x;for(let m=0;m<i;m+=2)M^=P(L+F|0,7),U^=P(M+L|0,9),F^=P(U+M|0,13),L^=P(F+U|0,18),T^=P(q+R|0,7),k^=P(T+q|0,9),R^=P(k+T|
0,13),q^=P(R+k|0,18),C^=P(I+j|0,7),N^=P(C+I|0,9),j^=P(N+C|0,13),I^=P(j+N|0,18),A^=P(a+v|0,7),D^=P(A+a|0,9),v^=P(D+A|0,13),a^=P(v+D|0,18),R^=P(L+A|0,7),N^=P(R+L|
0,9),A^=P(N+R|0,13),L^=P(A+N|0,18),j^=P(q+M|0,7),D^=P(j+q|0,9),M^=P(D+j|0,13),q^=P(M+D|0,18),v^=P(I+T|0,7),U^=P(v+I|0,9),T^=P(U+v|0,13),I^=P(T+U|0,18),F^=P(a+C|
0,7),k^=P(F+a|0,9),C^=P(k+F|0,13),a^=P(C+k|0,18);let f=0;o[f++]=c+L|0,o[f++]=u+R|0,o[f++]=l+N|0,o[f++]=d+A|0,o[f++]=p+M|0,o[f++]=y+q|0,o[f++]=B+j|0,o[f++]=S+D|0,
o[f++]=O+U|0,o[f++]=w+T|0,o[f++]=b+I|0,o[f++]=g+v|0,o[f++]=_+F|0,o[f++]=h+k|0,o[f++]=E+C|0,o[f++]=x+a|0}function Qe(e,t,n,o){let r=K?e:rt(e.slice(0,4)),i=K?t:rt(
t.slice(0,8)),s=K?n:rt(n.slice(0,4)),c=new Uint32Array(16);Ke(r,i,s.subarray(0,2),c,s[2],20,s[3]),c[0]-=r[0],c[5]-=r[1],c[10]-=r[2],c[15]-=r[3],c[6]-=s[0],c[7]-=
s[1],c[8]-=s[2],c[9]-=s[3];let u=0;o[u++]=c[0],o[u++]=c[5],o[u++]=c[10],o[u++]=c[15],o[u++]=c[6],o[u++]=c[7],o[u++]=c[8],o[u++]=c[9],rt(o),K||J(r,i,s),J(c)}var ye=He(Ke,!1,Qe,8,!0);var er=Ze({blockSize:64,nonceLength:24,tagLength:16},(e,t)=>{let n=(o,r)=>(H(e,32,"arx key"),H(t,24,"nonce"),Ve(o,r,e,t));return{encrypt(o,r){r=n(o.length+32,r);
let i=r.subarray(0,32),s=r.subarray(32);r.set(o,32),J(i),ye(e,t,r,r);let c=new At(i).update(s).digest();return r.set(c,16),J(r.subarray(0,16),c),r.subarray(16)},
decrypt(o,r){H(o,void 0,"data"),r=n(o.length+32,r);let i=r.subarray(0,32),s=r.subarray(32,48),c=r.subarray(48);r.set(o,32),J(i);let u=ye(e,t,i,i),l=new At(u).update(
c).digest();if(!ze(s,l))throw J(r),new Error("invalid tag");return ye(e,t,r.subarray(16),r.subarray(16)),J(i,s,l),c}}});function nr(e,t,...n){let o=er(e,t,...n);
return{seal:o.encrypt,open:o.decrypt}}function Zt(e){return e instanceof Uint8Array||ArrayBuffer.isView(e)&&e.constructor.name==="Uint8Array"&&"BYTES_PER_ELEMENT"in e&&e.BYTES_PER_ELEMENT===1}var $t=e=>e?
`"${e}" `:"",we=(e,t)=>Object.prototype.hasOwnProperty.call(e,t);function ft(e,t=""){if(typeof e!="number")throw new TypeError($t(t)+"expected number, got "+typeof e);
if(!Number.isSafeInteger(e)||e<0)throw new RangeError($t(t)+"expected integer >= 0, got "+e);return e}function tt(e,t,n=""){if(Zt(e)&&(t===void 0||e.length===t))return e;t!==void 0&&ft(t,"length");let o=Zt(e),r=t!==void 0?` of length ${t}`:"",i=o?`length=${e.length}`:
`type=${typeof e}`,s=$t(n)+"expected Uint8Array"+r+", got "+i;throw o?new RangeError(s):new TypeError(s)}function xe(e){return Uint8Array.from(tt(e))}var rr=(e,t)=>{if(e===null||typeof e!="object"||Array.isArray(e)||Object.prototype.toString.call(e)!=="[object Object]")throw new TypeError($t(t==="object"?"":t)+
"expected object, got type="+typeof e)},Je=(e,t)=>{if(rr(e,t),ArrayBuffer.isView(e))throw new TypeError(`"${t}" expected object, got ArrayBuffer view`);if(we(e,
"__proto__"))throw new TypeError(`"${t}.__proto__" is not allowed`)};function be(e,t=!0){if(t!==!0&&t!==!1)throw new TypeError('"checkFinished" expected boolean\
, got type='+typeof t);if(e.destroyed)throw new Error("hash was destroyed");if(t&&e.finished)throw new Error("digest() was already called")}function en(e,t){tt(
e,void 0,"output");let n=t.outputLen;if(!(e.length>=n))throw new RangeError('"output" expected length >= '+n)}function Yt(e){return new Uint32Array(e.buffer,e.byteOffset,Math.floor(e.byteLength/4))}function ge(...e){for(let t=0;t<e.length;t++)e[t].fill(0)}var Ht=new Uint8Array(new Uint32Array([287454020]).buffer)[0]===68;function nn(e){return e<<24&4278190080|e<<8&16711680|e>>>8&65280|e>>>24&255}var Vt=Ht?e=>e:e=>nn(
e)>>>0;function or(e){for(let t=0;t<e.length;t++)e[t]=nn(e[t]);return e}var rn=Ht?e=>e:or,on=typeof Uint8Array.from([]).toHex=="function"&&typeof Uint8Array.fromHex==
"function",ir=Array.from({length:256},(e,t)=>t.toString(16).padStart(2,"0"));function Xt(e){if(tt(e),on)return e.toHex();let t=[],n="";for(let o of e)t.push(ir[o]),
t.length===4096&&(n+=t.join(""),t.length=0);return n+t.join("")}function tn(e){return e>=48&&e<=57?e-48:e>=65&&e<=70?e-55:e>=97&&e<=102?e-87:void 0}function Ee(e){
if(typeof e!="string")throw new TypeError("hex string expected, got "+typeof e);if(on)try{return Uint8Array.fromHex(e)}catch(r){throw r instanceof SyntaxError?new RangeError(
r.message):r}let t=e.length,n=t/2;if(t%2)throw new RangeError("hex string expected, got unpadded hex of length "+t);let o=new Uint8Array(n);for(let r=0,i=0;r<n;r++,
i+=2){let s=tn(e.charCodeAt(i)),c=tn(e.charCodeAt(i+1));if(s===void 0||c===void 0){let u=e[i]+e[i+1];throw new RangeError('hex string expected, got non-hex char\
acter "'+u+'" at index '+i)}o[r]=s*16+c}return o}function sn(e,t,n="opts",o=[]){Je(e,"defaults"),t!==void 0&&Je(t,n);let r=Object.assign(Object.create(null),e,t);if(t===void 0)return r;let i=Object.getPrototypeOf(
t);if((i===Object.prototype||i===null)&&Object.getOwnPropertyNames(t).length===Object.keys(t).length)return r;for(let s of o.concat(Object.keys(e)))if(we(t,s))Object.
prototype.propertyIsEnumerable.call(t,s)||(r[s]=t[s]);else if(s in t){for(let c=i;c!==null;c=Object.getPrototypeOf(c))if(we(c,s)){if(c===Object.prototype)break;
throw new TypeError(`"${s}" option must be an own property`)}}return r}function sr(e,t,n){let o=t(void 0);return e.outputLen=o.outputLen,e.blockLen=o.blockLen,e.canXOF=o.canXOF,e.create=r=>t(r),n&&Object.assign(e,n),Object.freeze(e)}
function fn(e,t){return sr((o,r)=>{let i=e(r);try{return i.update(o).digest()}catch(s){throw i.destroy(),s}},e,t)}function cn(e=32){ft(e,"bytesLength");let t=typeof globalThis=="object"?globalThis.crypto:null;if(typeof t?.getRandomValues!="function")throw new Error("crypto.\
getRandomValues must be defined");if(e>65536)throw new RangeError(`"bytesLength" expected <= 65536, got ${e}`);return t.getRandomValues(new Uint8Array(e))}function Wt(e,t,n=()=>{}){if(!Array.isArray(e))throw new TypeError(`"${t}" expected array, got type=${typeof e}`);for(let o=0;o<e.length;o++)n(e[o],`${t}[${o}]`);
return e}var ct=(e,t,n)=>tt(e,t,n),Ot=ft;function dt(e,t="object"){if(e===null||typeof e!="object"||Array.isArray(e)||ArrayBuffer.isView(e)||Object.prototype.toString.call(e)!=="[object Object]")throw new TypeError(
t==="object"?"expected valid options object":`"${t}" expected object, got type=${typeof e}`);return e}var un=(e,t)=>Object.prototype.hasOwnProperty.call(e,t);function X(e,t){
let n=e;if(un(n,t))return e[t];if(t in n){for(let o=Object.getPrototypeOf(n);o!==null;o=Object.getPrototypeOf(o))if(un(o,t)){if(o===Object.prototype)return;throw new TypeError(
`param "${String(t)}" is invalid: expected own property`)}}}function ht(e,t){if(typeof e!="function")throw new TypeError(`"${t}" is invalid: expected function, \
got ${typeof e}`);return e}var ln=Xt;var dn=e=>Ee(e),Kt=Zt,Qt=e=>cn(e),Gt=BigInt(0),an=BigInt(1),fr=e=>e?`"${e}" `:"";function ut(e,t=""){if(typeof e!="boolean")throw new TypeError(fr(t)+"expected \
boolean, got type="+typeof e);return e}function cr(e){if(typeof e=="bigint"){if(!pt(e))throw new RangeError("positive bigint expected, got "+e)}else Ot(e);return e}
function Jt(e,t=""){if(typeof e!="number"){let n=t&&`"${t}" `;throw new TypeError(n+"expected number, got type="+typeof e)}if(!Number.isSafeInteger(e)){let n=t&&
`"${t}" `;throw new RangeError(n+"expected safe integer, got "+e)}}function pn(e){if(typeof e!="string")throw new TypeError("hex string expected, got "+typeof e);return e===""?Gt:BigInt("0x"+e)}function te(e){return pn(Xt(e))}function yt(e){
return pn(Xt(wt(tt(e)).reverse()))}function me(e,t){if(ft(t),t===0)throw new Error("zero output length is invalid");e=cr(e);let n=t*2,o=e.toString(16);if(o.length>
n)throw new RangeError("number is too large");return Ee(o.padStart(n,"0"))}function ee(e,t){return me(e,t).reverse()}function wt(e){return Uint8Array.from(ct(e))}function pt(e){return typeof e=="bigint"&&Gt<=e}function Be(e,t,n){return pt(e)&&pt(t)&&pt(n)&&t<=e&&e<n}function xt(e,t,n,o){if(!Be(t,n,o))throw new RangeError(
"expected valid "+e+": "+n+" <= n < "+o+", got "+t)}function Oe(e){if(e<Gt)throw new Error("expected non-negative bigint, got "+e);return e===Gt?0:e.toString(2).
length}var hn=e=>(Ot(e,"n"),(an<<BigInt(e))-an);function at(e,t={},n={},o="object"){dt(e,o),dt(t,"fields"),dt(n,"optFields");function r(s,c,u){let l=o==="object"?`param "${String(s)}"`:`"${o}.${String(s)}"`,d;
if(!u&&c==="function")d=e[s];else try{d=X(e,s)}catch{throw new TypeError(`${l} is invalid: expected own property`)}if(u&&d===void 0)return;let p=typeof d;if(p!==
c||d===null)throw new TypeError(`${l} is invalid: expected ${c}, got ${p}`)}let i=(s,c)=>Object.entries(s).forEach(([u,l])=>r(u,l,c));i(t,!1),i(n,!0)}var G=BigInt(0),Y=BigInt(1),bt=BigInt(2),xn=BigInt(3),Se=BigInt(4),bn=BigInt(5),ur=BigInt(7),gn=BigInt(8),ar=BigInt(9),lr=BigInt(15),En=BigInt(16),dr=BigInt("0x\
10000000000000000");function $(e,t){if(t<=G)throw new Error("mod: expected positive modulus, got "+t);let n=e%t;return n>=G?n:t+n}function pr(e,t,n){if(n<=Y)throw new Error(
"pow: expected modulus > 1, got "+n);if(typeof t!="bigint")throw new TypeError("invalid exponent: expected bigint, got "+typeof t);if(t<G)throw new Error("inval\
id exponent, negatives unsupported");if(t===G)return Y;if(t===Y)return e;let o=e%n;if(o<G&&(o+=n),t<dr){let c=Y;for(;t>G;)t&Y&&(c=c*o%n),o=o*o%n,t>>=Y;return c}
let r=[];for(;t>G;)r.push(Number(t&lr)),t>>=Se;let i=new Array(16);i[0]=Y,i[1]=o;for(let c=2;c<16;c++)i[c]=i[c-1]*o%n;let s=i[r[r.length-1]];for(let c=r.length-
2;c>=0;c--){s=s*s%n,s=s*s%n,s=s*s%n,s=s*s%n;let u=r[c];u!==0&&(s=s*i[u]%n)}return s}function et(e,t,n){if(n<=Y)throw new Error("pow2: expected modulus > 1, got "+
n);if(t<G)throw new Error("pow2: expected non-negative exponent, got "+t);let o=e;for(;t-- >G;)o*=o,o%=n;return o}function yn(e,t){if(e===G)throw new Error("inv\
ert: expected non-zero number");if(t<=Y)throw new Error("invert: expected modulus > 1, got "+t);let n=$(e,t),o=t,r=G,i=Y;for(;n!==G;){let c=o/n,u=o-n*c,l=r-i*c;
o=n,n=u,r=i,i=l}if(o!==Y)throw new Error("invert: does not exist");return $(r,t)}function Te(e,t,n){let o=e;if(!o.eql(o.sqr(t),n))throw new Error("Cannot find square root")}function _e(e,t){if((e&Y)===G)throw new Error(t+": expected odd modu\
lus, got "+e)}function mn(e,t){let n=e,o=(n.ORDER+Y)/Se,r=n.pow(t,o);return Te(n,r,t),r}function hr(e,t){let n=e,o=(n.ORDER-bn)/gn,r=n.mul(t,bt),i=n.pow(r,o),s=n.
mul(t,i),c=n.mul(n.mul(s,bt),i),u=n.mul(s,n.sub(c,n.ONE));return Te(n,u,t),u}function yr(e){let t=oe(e),n=Bn(e),o=n(t,t.neg(t.ONE)),r=n(t,o),i=n(t,t.neg(o)),s=(e+
ur)/En;return((c,u)=>{let l=c,d=l.pow(u,s),p=l.mul(d,o),y=l.mul(d,r),B=l.mul(d,i),S=l.eql(l.sqr(p),u),O=l.eql(l.sqr(y),u);d=l.cmov(d,p,S),p=l.cmov(B,y,O);let w=l.
eql(l.sqr(p),u),b=l.cmov(d,p,w);return Te(l,b,u),b})}function Bn(e){if(e<xn)throw new Error("sqrt is not defined for small field");_e(e,"tonelliShanks");let t=e-
Y,n=0;for(;t%bt===G;)t/=bt,n++;let o=bt,r=oe(e);for(;It(r,o)===1;)if(o++>1e3)throw new Error("Cannot find square root: probably non-prime P");if(n===1)return mn;
let i=r.pow(o,t),s=(t+Y)/bt;return function(u,l){let d=u;if(d.is0(l))return l;if(It(d,l)!==1)throw new Error("Cannot find square root");let p=n,y=d.mul(d.ONE,i),
B=d.pow(l,t),S=d.pow(l,s);for(;!d.eql(B,d.ONE);){if(d.is0(B))throw new Error("Cannot find square root: probably non-prime P");let O=1,w=d.sqr(B);for(;!d.eql(w,d.
ONE);)if(O++,w=d.sqr(w),O===p)throw new Error("Cannot find square root");let b=Y<<BigInt(p-O-1),g=d.pow(y,b);p=O,y=d.sqr(g),B=d.mul(B,y),S=d.mul(S,g)}return S}}
function wr(e){return _e(e,"Fp.sqrt"),e%Se===xn?mn:e%gn===bn?hr:e%En===ar?yr(e):Bn(e)}var On=(e,t)=>($(e,t)&Y)===Y,xr=["create","isValid","is0","neg","inv","sqr\
t","sqr","eql","add","sub","mul","pow","div","addN","subN","mulN","sqrN"];function St(e){if(dt(e,"field"),typeof e.ORDER!="bigint")throw new TypeError('param "O\
RDER" is invalid: expected bigint, got '+typeof e.ORDER);Jt(e.BYTES,"BYTES"),Jt(e.BITS,"BITS");for(let t of xr)ht(e[t],"field."+t);if(e.BYTES<1||e.BITS<1)throw new Error(
"invalid field: expected BYTES/BITS > 0");if(e.ORDER<=Y)throw new Error("invalid field: expected ORDER > 1, got "+e.ORDER);return e}function re(e,t,n=!1){St(e),Wt(t,"nums"),ut(n,"passZero");let o=e,r=new Array(t.length).fill(n?o.ZERO:void 0),i=t.reduce((c,u,l)=>o.is0(u)?c:(r[l]=c,o.mul(c,u)),
o.ONE),s=o.inv(i);return t.reduceRight((c,u,l)=>o.is0(u)?c:(r[l]=o.mul(c,r[l]),o.mul(c,u)),s),r}function It(e,t){St(e);let n=e;_e(n.ORDER,"FpLegendre");let o=(n.ORDER-Y)/bt,r=n.pow(t,o),i=n.eql(r,n.ONE),s=n.eql(r,n.ZERO),c=n.eql(r,n.neg(n.ONE));if(!i&&!s&&
!c)throw new Error("invalid Legendre symbol result");return i?1:s?0:-1}function br(e,t){if(t!==void 0&&Ot(t),e<=G)throw new Error("invalid n length: expected positive n, got "+e);if(t!==void 0&&t<1)throw new Error("invalid n length\
: expected positive bit length, got "+t);let n=Oe(e);if(t!==void 0&&t<n)throw new Error(`invalid n length: expected nBitLength (${t}) >= bitLen(n) (${n})`);let o=t!==
void 0?t:n,r=Math.ceil(o/8);return{nBitLength:o,nByteLength:r}}var wn=new WeakMap,ne=class{ORDER;BITS;BYTES;isLE;ZERO=G;ONE=Y;_lengths;_mod;constructor(t,n={}){
if(t<=Y)throw new Error("invalid field: expected ORDER > 1, got "+t);let o;this.isLE=!1,at(n,{},{BITS:"number",sqrt:"function",isLE:"boolean",allowedLengths:"ob\
ject",modFromBytes:"boolean"});let r=X(n,"BITS"),i=X(n,"sqrt"),s=X(n,"isLE"),c=X(n,"allowedLengths"),u=X(n,"modFromBytes");typeof r=="number"&&(o=r),typeof i=="\
function"&&Object.defineProperty(this,"sqrt",{value:i,enumerable:!0}),typeof s=="boolean"&&(this.isLE=s),c&&(this._lengths=Object.freeze(c.slice())),typeof u=="\
boolean"&&(this._mod=u);let{nBitLength:l,nByteLength:d}=br(t,o);if(d>2048)throw new Error("invalid field: expected ORDER of <= 2048 bytes");this.ORDER=t,this.BITS=
l,this.BYTES=d,Object.freeze(this)}create(t){return $(t,this.ORDER)}isValid(t){if(typeof t!="bigint")throw new TypeError("invalid field element: expected bigint\
, got "+typeof t);return G<=t&&t<this.ORDER}is0(t){return t===G}isValidNot0(t){return!this.is0(t)&&this.isValid(t)}isOdd(t){return(t&Y)===Y}neg(t){return $(-t,this.
ORDER)}eql(t,n){return t===n}sqr(t){return $(t*t,this.ORDER)}add(t,n){return $(t+n,this.ORDER)}sub(t,n){return $(t-n,this.ORDER)}mul(t,n){return $(t*n,this.ORDER)}pow(t,n){
return pr(t,n,this.ORDER)}div(t,n){return $(t*yn(n,this.ORDER),this.ORDER)}sqrN(t){return t*t}addN(t,n){return t+n}subN(t,n){return t-n}mulN(t,n){return t*n}inv(t){
return yn(t,this.ORDER)}sqrt(t){let n=wn.get(this);return n||wn.set(this,n=wr(this.ORDER)),n(this,t)}toBytes(t){return this.isLE?ee(t,this.BYTES):me(t,this.BYTES)}fromBytes(t,n=!1){
ct(t),ut(n,"skipValidation");let{_lengths:o,BYTES:r,isLE:i,ORDER:s,_mod:c}=this;if(o){if(t.length<1||!o.includes(t.length)||t.length>r)throw new Error("Field.fr\
omBytes: expected "+o+" bytes, got "+t.length);let l=new Uint8Array(r);l.set(t,i?0:l.length-t.length),t=l}if(t.length!==r)throw new Error("Field.fromBytes: expe\
cted "+r+" bytes, got "+t.length);let u=i?yt(t):te(t);if(c&&(u=$(u,s)),!n&&!this.isValid(u))throw new Error("invalid field element: outside of range 0..ORDER");
return u}invertBatch(t){return re(this,t,!0)}cmov(t,n,o){return ut(o,"condition"),o?n:t}};function oe(e,t={}){return Object.freeze(ne.prototype),new ne(e,t)}var Ie=BigInt(0),Lt=BigInt(1),gr=BigInt(4),Re=16,Sn=128,Er=5,Tn=2**31;function se(e){let t=e;if(typeof t!="function")throw new TypeError('"Point" expected const\
ructor, got type='+typeof e);ht(t.fromAffine,"Point.fromAffine"),ht(t.fromBytes,"Point.fromBytes"),ht(t.fromHex,"Point.fromHex"),dt(t.BASE,"Point.BASE"),dt(t.ZERO,
"Point.ZERO"),St(t.Fp),St(t.Fn)}function Rn(e,t){se(e),An(t,e);let n=re(e.Fp,t.map(o=>o.Z));return t.map((o,r)=>e.fromAffine(o.toAffine(n[r])))}function mr(e,t,n=1){
if(Ot(e,"windowSize"),e<n||e>t)throw new RangeError("invalid window size, expected ["+n+".."+t+"], got W="+e)}function Br(e,t){let n=e*(4*t+128);if(n>Tn)throw new RangeError(
"invalid window size: table would need ~"+Math.ceil(n/2**20)+" MiB, max "+Tn/2**20+" MiB")}function Or(e,t){if(e!==void 0){ht(e,"randomBytes");try{let n=e(t);if(!Kt(
n)||n.length!==t)return}catch{return}return e}}function An(e,t){Wt(e,"points"),e.forEach((n,o)=>{if(!(n instanceof t))throw new Error("invalid point at index "+
o)})}function Sr(e,t,n){if(!Array.isArray(e))throw new Error("array of scalars expected");e.forEach((o,r)=>{if(!(n===void 0?t.isValid(o):pt(o)&&o<n))throw new Error(
"invalid scalar at index "+r)})}var In=new WeakMap;function Ae(e){return In.get(e)||1}function Tr(e,t){let n=e.double(),o=[e];for(let r=1;r<t;r++)o.push(o[r-1].
add(n));return o}function _r(e,t){let n=2**t,o=n/2,r=BigInt(n-1),i=[];for(;e>Ie;){let s=0;e&Lt&&(s=Number(e&r),s>=o&&(s-=n),e-=BigInt(s)),i.push(s),e>>=Lt}return i}
function Rr(e,t,n){let o=2**t,r=o/2,i=BigInt(o-1),s=BigInt(t),c=[];for(let u=0;u<n;u++){let l=Number(e&i);e>>=s,l>r&&(l-=o,e+=Lt),c.push(l)}if(e!==Ie)throw new Error(
"invalid wnaf");return c}function Ar(e,t,n){let o=0;for(let i of n)o=Math.max(o,i.length);let r=e;for(let i=o-1;i>=0;i--){i!==o-1&&(r=r.double());for(let s=0;s<
n.length;s++){let c=n[s][i];if(c){let u=t[s][Math.abs(c)-1>>1];r=r.add(c<0?u.negate():u)}}}return r}var ie=class{Point;BASE;ZERO;randomBytes;wnafPrecomputes=new WeakMap;baseCanBeBlinded;bits;constructor(t,n){
se(t),this.randomBytes=Or(n,Re),this.Point=t,this.BASE=t.BASE,this.ZERO=t.ZERO,this.bits=t.Fn.BITS}buildWnafTable(t,n,o){let r=Math.ceil(o/n)+1,i=2**(n-1),s=[],
c=t;for(let u=0;u<r;u++){let l=c;for(let d=0;d<i;d++)s.push(l),l=l.add(c);c=s[s.length-1].double()}return{W:n,bits:o,windows:r,comp:s}}wnafCachedCT(t,n){let{W:o,
windows:r,comp:i}=t,s=2**(o-1),c=Rr(n,o,r),u=this.ZERO,l=this.BASE;for(let d=0;d<r;d++){let p=c[d],y=d*s,B=Math.abs(p)-1,S=i[y];for(let w=1;w<s;w++)S=w===B?i[y+
w]:S;let O=S.negate();p===0?l=l.add(i[y]):u=u.add(p<0?O:S)}return{p:u,f:l}}getWnafPrecomputes(t,n,o,r){let i=this.wnafPrecomputes.get(n),s=i?.find(c=>c.W===t&&c.
bits===o);return s||(s=this.buildWnafTable(n,t,o),typeof r=="function"&&(s={...s,comp:r(s.comp)}),i||(i=[],this.wnafPrecomputes.set(n,i)),i.push(s)),s}assertPoint(t){
if(!(t instanceof this.Point))throw new TypeError('"point" expected Point instance, got type='+typeof t)}validateMulInput(t,n){if(this.assertPoint(t),!Be(n,Lt,this.
Point.Fn.ORDER))throw new Error("invalid scalar")}runCT(t,n,o,r){let i=Ae(t);return i===1?this.fixedWindowCT(t,n,o):this.wnafCachedCT(this.getWnafPrecomputes(i,
t,o,r),n)}mulCT(t,n,o){return this.validateMulInput(t,n),this.runCT(t,n,this.bits,o)}mulCTBlinded(t,n,o){if(this.validateMulInput(t,n),this.randomBytes===void 0)
throw new Error("randomBytes is required for scalar blinding");let r=this.Point.Fn.BITS+Sn,i=this.randomBytes(Re);if(!Kt(i)||i.length!==Re)throw new Error("rand\
omBytes returned invalid byte array");i[0]=i[0]&63|128;let s=n+te(i)*this.Point.Fn.ORDER;return this.runCT(t,s,r,o)}fixedWindowCT(t,n,o){let r=Er,i=1<<r,s=hn(r),
c=new Array(i);c[0]=this.ZERO;for(let d=1;d<i;d++)c[d]=c[d-1].add(t);let u=Math.ceil(o/r),l=this.ZERO;for(let d=u-1;d>=0;d--){if(d!==u-1)for(let B=0;B<r;B++)l=l.
double();let p=Number(n>>BigInt(d*r)&s),y=c[0];for(let B=1;B<i;B++)y=B===p?c[B]:y;l=l.add(y)}return{p:l,f:l}}shouldBlind(t,n){return this.randomBytes===void 0?!1:
n===Lt?!0:t!==this.BASE?!1:(this.baseCanBeBlinded===void 0&&(this.baseCanBeBlinded=this.mulUnsafe(this.BASE,this.Point.Fn.ORDER).is0()),this.baseCanBeBlinded)}mulSecret(t,n,o,r){
return this.shouldBlind(t,o)?this.mulCTBlinded(t,n,r):this.mulCT(t,n,r)}mulUnsafe(t,n,o){if(this.assertPoint(t),!pt(n))throw new Error("invalid scalar");let r=Ae(
t);if(r===1||n>=this.Point.Fn.ORDER)return Ir(this.Point,[t],[n],!0);let i=this.getWnafPrecomputes(r,t,this.bits,o);return this.wnafCachedCT(i,n).p}setWindowSize(t,n){
this.assertPoint(t),mr(n,this.bits);let o=Math.ceil((this.bits+Sn)/n)+1;Br(o*2**(n-1),this.Point.Fp.BYTES),In.set(t,n),this.wnafPrecomputes.delete(t)}hasWindowSize(t){
return Ae(t)!==1}};function Ir(e,t,n,o=!1){if(se(e),An(t,e),ut(o,"allowOversized"),Sr(n,e.Fn,o?e.Fn.ORDER**gr:void 0),t.length!==n.length)throw new Error("array\
s of points and scalars must have equal length");let r=t.map(s=>Tr(s,4)),i=n.map(s=>_r(s,4));return Ar(e.ZERO,r,i)}function _n(e,t,n){if(t){if(t.ORDER!==e)throw new Error("Field.ORDER must match order: Fp == p, Fn == n");return St(t),t}else return oe(e,{isLE:n})}function Ln(e,t,n={},o){
if(e!=="weierstrass"&&e!=="edwards")throw new Error('expected curve type "weierstrass" or "edwards"');if(o===void 0&&(o=e==="edwards"),!t||typeof t!="object")throw new Error(
`expected valid ${e} CURVE object`);at(n);let r=e==="weierstrass"?"b":"d",i={};for(let u of["p","n","h","Gx","Gy","a",r]){let l=X(t,u);l!==void 0&&(i[u]=l)}for(let u of[
"p","n","h"]){let l=i[u];if(!(pt(l)&&l!==Ie))throw new Error(`CURVE.${u} must be positive bigint`)}let s=_n(i.p,X(n,"Fp"),o),c=_n(i.n,X(n,"Fn"),o);for(let u of[
"Gx","Gy","a",r])if(!s.isValid(i[u]))throw new Error(`CURVE.${u} must be valid field element of CURVE.Fp`);return t=Object.freeze({...t,...i}),{CURVE:t,Fp:s,Fn:c}}
function Le(e,t){return function(o){let r=e(o);return{secretKey:r,publicKey:t(r)}}}var fe=BigInt(0),Nt=BigInt(1),ce=BigInt(2),Lr=BigInt(4),Nn=BigInt(8);function Nr(e,t,n,o){let r=e.sqr(n),i=e.sqr(o),s=e.add(e.mul(t.a,r),i),c=e.add(e.ONE,e.mul(
t.d,e.mul(r,i)));return e.eql(s,c)}function qn(e,t={}){at(t,{},{FpFnLE:"boolean"},"extraOpts");let n=t,o=Ln("edwards",e,n,X(n,"FpFnLE")),{Fp:r,Fn:i}=o,s=o.CURVE,
{h:c}=s;if(It(r,s.a)!==1)throw new Error("edwards: CURVE.a must be a square in Fp for complete addition formulas");if(It(r,s.d)!==-1)throw new Error("edwards: C\
URVE.d must be a non-square in Fp for complete addition formulas");at(n,{},{uvRatio:"function",randomBytes:"function"});let u=X(n,"randomBytes")??Qt,l=X(n,"uvRa\
tio"),d=ce<<BigInt(r.BYTES*8)-Nt;if(!r.isLE)throw new RangeError("edwards: Fp must be little-endian");if(r.ORDER>=d>>Nt)throw new RangeError("edwards: Fp needs \
a spare top bit for the sign of x, use wider Fp");function p(_){if(!r.isOdd)throw new Error("Field does not have .isOdd()");return r.isOdd(_)}let y=l===void 0?(_,h)=>{
try{return{isValid:!0,value:r.sqrt(r.div(_,h))}}catch{return{isValid:!1,value:fe}}}:l;if(!Nr(r,s,s.Gx,s.Gy))throw new Error("bad curve params: generator point");
let B=r.eql(s.a,r.neg(r.ONE))?_=>r.neg(_):r.eql(s.a,r.ONE)?_=>_:_=>r.mul(s.a,_);function S(_,h,E=!1){let x=E?Nt:fe;return xt("coordinate "+_,h,x,r.ORDER),h}function O(_){
if(!(_ instanceof w))throw new Error("EdwardsPoint expected")}class w{static BASE=new w(s.Gx,s.Gy,r.ONE,r.mul(s.Gx,s.Gy));static ZERO=new w(r.ZERO,r.ONE,r.ONE,r.
ZERO);static Fp=r;static Fn=i;X;Y;Z;T;constructor(h,E,x,L){this.X=S("x",h),this.Y=S("y",E),this.Z=S("z",x,!0),this.T=S("t",L),Object.freeze(this)}static CURVE(){
return s}static fromAffine(h){if(h instanceof w)throw new Error("extended point not allowed");let{x:E,y:x}=h||{};return S("x",E),S("y",x),new w(E,x,r.ONE,r.mul(
E,x))}static fromBytes(h,E=!1){let x=r.BYTES,{a:L,d:R}=s;h=wt(ct(h,x,"point")),ut(E,"zip215");let N=wt(h),A=h[x-1];N[x-1]=A&-129;let M=yt(N),q=E?d:r.ORDER;xt("p\
oint.y",M,fe,q);let j=r.sqr(M),D=r.sub(j,r.ONE),U=r.sub(r.mulN(R,j),L),{isValid:T,value:I}=y(D,U);if(!T)throw new RangeError("bad point: invalid y coordinate");
let v=p(I),F=(A&128)!==0;if(!E&&r.is0(I)&&F)throw new RangeError("bad point: x=0 and x_0=1");return F!==v&&(I=r.neg(I)),w.fromAffine({x:I,y:E?r.create(M):M})}static fromHex(h,E=!1){
return w.fromBytes(dn(h),E)}get x(){return this.toAffine().x}get y(){return this.toAffine().y}precompute(h=6,E=!0){return ut(E,"isLazy"),g.setWindowSize(this,h),
E||this.multiply(ce),this}assertValidity(){let h=this,{a:E,d:x}=s;if(h.is0())throw new RangeError("bad point: ZERO");let{X:L,Y:R,Z:N,T:A}=h,M=r.sqr(L),q=r.sqr(R),
j=r.sqr(N),D=r.sqr(j),U=r.mul(M,E),T=r.mul(r.add(U,q),j),I=r.add(D,r.mul(x,r.mul(M,q)));if(!r.eql(T,I))throw new RangeError("bad point: equation left != right (\
1)");let v=r.mul(L,R),F=r.mul(N,A);if(!r.eql(v,F))throw new RangeError("bad point: equation left != right (2)")}equals(h){O(h);let{X:E,Y:x,Z:L}=this,{X:R,Y:N,Z:A}=h,
M=r.mul(E,A),q=r.mul(R,L),j=r.mul(x,A),D=r.mul(N,L);return r.eql(M,q)&&r.eql(j,D)}is0(){return this.equals(w.ZERO)}negate(){return new w(r.neg(this.X),this.Y,this.
Z,r.neg(this.T))}double(){let{X:h,Y:E,Z:x}=this,L=r.sqr(h),R=r.sqr(E),N=r.mul(r.sqr(x),ce),A=B(L),M=r.addN(h,E),q=r.sub(r.subN(r.sqr(M),L),R),j=r.addN(A,R),D=r.
subN(j,N),U=r.subN(A,R),T=r.mul(q,D),I=r.mul(j,U),v=r.mul(q,U),F=r.mul(D,j);return new w(T,I,F,v)}add(h){O(h);let{d:E}=s,{X:x,Y:L,Z:R,T:N}=this,{X:A,Y:M,Z:q,T:j}=h,
D=r.mul(x,A),U=r.mul(L,M),T=r.mul(r.mulN(N,E),j),I=r.mul(R,q),v=r.sub(r.subN(r.mulN(r.addN(x,L),r.addN(A,M)),D),U),F=r.subN(I,T),k=r.addN(I,T),C=r.sub(U,B(D)),a=r.
mul(v,F),f=r.mul(k,C),m=r.mul(v,C),z=r.mul(F,k);return new w(a,f,z,m)}subtract(h){return O(h),this.add(h.negate())}multiply(h){if(!i.isValidNot0(h))throw new RangeError(
"invalid scalar: expected 1 <= sc < curve.n");let{p:E,f:x}=g.mulSecret(this,h,c,b);return b([E,x])[0]}multiplyUnsafe(h){if(!i.isValid(h))throw new RangeError("i\
nvalid scalar: expected 0 <= sc < curve.n");return h===fe?w.ZERO:this.is0()||h===Nt?this:g.mulUnsafe(this,h,b)}isSmallOrder(){return this.clearCofactor().is0()}isTorsionFree(){
return g.mulUnsafe(this,s.n).is0()}toAffine(h){let E=this,x=h;if(x!=null&&typeof x!="bigint")throw new TypeError('"invertedZ" expected bigint, got type='+typeof x);
let{X:L,Y:R,Z:N}=E,A=E.is0();x==null&&(x=A?r.create(Nn):r.inv(N));let M=r.mul(L,x),q=r.mul(R,x),j=r.mul(N,x);if(A)return{x:r.ZERO,y:r.ONE};if(!r.eql(j,r.ONE))throw new Error(
"invZ was invalid");return{x:M,y:q}}clearCofactor(){return c===Nt?this:c===ce?this.double():c===Lr?this.double().double():c===Nn?this.double().double().double():
this.multiplyUnsafe(c)}toBytes(){let{x:h,y:E}=this.toAffine(),x=r.toBytes(E);return x[x.length-1]|=p(h)?128:0,x}toHex(){return ln(this.toBytes())}toString(){return`\
<Point ${this.is0()?"ZERO":this.toHex()}>`}}let b=_=>Rn(w,_),g=new ie(w,u);return g.bits>=6&&w.BASE.precompute(6),Object.freeze(w.prototype),Object.freeze(w),w}var gt=BigInt(0),nt=BigInt(1),ue=BigInt(2);function jn(e,t){return e+t-(t>>nt<<nt)}function qr(e){let t=BigInt(6)*e;return(n,o,r)=>{let i=o+r,c=((t+r-o)*n+o)%e;
return{x_2:c,x_3:i-c}}}function jr(e){at(e,{P:"bigint",type:"string",adjustScalarBytes:"function",powPminus2:"function"},{randomBytes:"function",scalarMultBase:"function"});let t=e;return Object.
freeze({...t,P:t.P,type:t.type,adjustScalarBytes:t.adjustScalarBytes,powPminus2:t.powPminus2,randomBytes:X(t,"randomBytes"),scalarMultBase:X(t,"scalarMultBase")})}
function Un(e){let t=jr(e),{P:n,type:o,adjustScalarBytes:r,powPminus2:i,randomBytes:s}=t,c=t.scalarMultBase,u=o==="x25519";if(!u&&o!=="x448")throw new Error("in\
valid type");let l=s===void 0?Qt:s,d=u?255:448,p=qr(n),y=u?32:56,B=BigInt(u?9:5),S=BigInt(u?121665:39081),O=u?ue**BigInt(254):ue**BigInt(447),w=u?BigInt(8)*(ue**
BigInt(251)-nt):BigInt(4)*(ue**BigInt(445)-nt),b=O+w+nt,g=T=>$(T,n),_=h(B);function h(T){return ee(g(T),y)}function E(T){let I=wt(ct(T,y,"uCoordinate"));return u&&
(I[31]&=127),g(yt(I))}function x(T){return yt(r(wt(ct(T,y,"scalar"))))}let L=new Set(u?[gt,nt,n-nt,BigInt("32560625091655743179598362635611063129400811572784880\
5560023387167927233504"),BigInt("39382357235489614581723060781553021112529911719440698176882885853963445705823")]:[gt,nt,n-nt]);function R(T,I){let v=E(I);if(L.
has(v))throw new Error("invalid private or public key received");let F=q(v,x(T));if(F===gt)throw new Error("invalid private or public key received");return h(F)}
function N(T){if(c===void 0)return R(T,_);let I=x(T);xt("scalar",I,O,b);let v=g(c(I));if(v===gt)throw new Error("invalid private or public key received");return h(
v)}let A=N,M=R;function q(T,I){xt("u",T,gt,n),xt("scalar",I,O,b);let v=I,F=n+T,k=nt,C=gt,a=T,f=nt,m=v^v>>nt;for(let ot=BigInt(d-1);ot>=gt;ot--){let st=jn(n,m>>ot);
({x_2:k,x_3:a}=p(st,k,a)),{x_2:C,x_3:f}=p(st,C,f);let it=k+C,Et=g(it*it),mt=k-C,Tt=g(mt*mt),_t=Et-Tt,qt=a+f,jt=a-f,Ut=g(jt*it),Mt=g(qt*mt),vt=Ut+Mt,Dt=Ut-Mt;a=g(
vt*vt),f=g(F*g(Dt*Dt)),k=g(Et*Tt),C=g(_t*(Et+g(S*_t)))}let z=jn(n,v);({x_2:k,x_3:a}=p(z,k,a)),{x_2:C,x_3:f}=p(z,C,f);let Z=i(C);return g(k*Z)}let j={secretKey:y,
publicKey:y,seed:y},D=T=>(T=T===void 0?l(y):T,ct(T,j.seed,"seed"),T),U={randomSecretKey:D};return Object.freeze(j),Object.freeze(U),Object.freeze({keygen:Le(D,A),
getSharedSecret:M,getPublicKey:A,scalarMult:R,scalarMultBase:N,utils:U,GuBytes:_.slice(),lengths:j})}var Mn=BigInt(0),Ur=BigInt(1),vn=BigInt(2),Mr=BigInt(3),vr=BigInt(5),Dr=BigInt(8),ae=BigInt("0x7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed"),
Fr={p:ae,n:BigInt("0x1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed"),h:Dr,a:BigInt("0x7ffffffffffffffffffffffffffffffffffffffffffffffffffffff\
fffffffec"),d:BigInt("0x52036cee2b6ffe738cc740797779e89800700a4d4141d8ab75eb4dca135978a3"),Gx:BigInt("0x216936d3cd6e53fec0a4e231fdd6dc5c692cc7609525a7b2c9562d60\
8f25d51a"),Gy:BigInt("0x6666666666666666666666666666666666666666666666666666666666666658")};function kn(e){let t=BigInt(10),n=BigInt(20),o=BigInt(40),r=BigInt(80),
i=ae,c=e*e%i*e%i,u=et(c,vn,i)*c%i,l=et(u,Ur,i)*e%i,d=et(l,vr,i)*l%i,p=et(d,t,i)*d%i,y=et(p,n,i)*p%i,B=et(y,o,i)*y%i,S=et(B,r,i)*B%i,O=et(S,r,i)*B%i,w=et(O,t,i)*
d%i;return{pow_p_5_8:et(w,vn,i)*e%i,b2:c}}function kr(e){return e[0]&=248,e[31]&=127,e[31]|=64,e}var Dn=BigInt("196811613767075059568070793049885420154460665159\
23890162744021073123829784752");function Cr(e,t){let n=ae,o=$(t*t*t,n),r=$(o*o*t,n),i=kn(e*r).pow_p_5_8,s=$(e*o*i,n),c=$(t*s*s,n),u=s,l=$(s*Dn,n),d=c===e,p=c===
$(-e,n),y=c===$(-e*Dn,n);return d&&(s=u),(p||y)&&(s=l),On(s,n)&&(s=$(-s,n)),{isValid:d||p,value:s}}var Fn=qn(Fr,{uvRatio:Cr});var Pr=(()=>{let e=ae,t=n=>{let{pow_p_5_8:o,b2:r}=kn(n);return $(et(o,Mr,e)*r,e)};return Un({P:e,type:"x25519",powPminus2:t,adjustScalarBytes:kr,scalarMultBase:n=>{
let o=$(n,Fn.Fn.ORDER);if(o===Mn)return Mn;let r=Fn.BASE.multiply(o);return $((r.Z+r.Y)*t($(r.Z-r.Y,e)),e)}})})();var Cn=(()=>{let e="0123456789abcdefea489fd61c02b753b8c052fdae3671947931dcbe265a40f8905724afe1bc683d2c6a0b834d75fe19c51fed4a0763928bdb7ec13950f4862a6fe9b308c2d7\
14a5a2847615fb9e3cd0",t=new Uint8Array(256);for(let n=0;n<256;n++)t[n]=parseInt(e[n%160],16);return t})();var zr=["dkLen","key","salt","personalization"],V=Int32Array.from([4089235720,1779033703,2227873595,3144134277,4271175723,1013904242,1595750129,2773480762,2917565137,
1359893119,725511199,2600822924,4215389547,528734635,327033209,1541459225]),Zr=(()=>{let e=new Uint8Array(192);for(let t=0;t<192;t++)e[t]=Cn[t]<<1;return e})(),
le=rn;function $r(e,t={},n,o,r){if(ft(n),e<=0||e>n)throw new Error('"dkLen" must be 1..'+n+", got "+e);let{key:i,salt:s,personalization:c}=t;if(i!==void 0&&(tt(
i,void 0,"key"),i.length<1||i.length>n))throw new Error('"key" expected to be undefined or of length=1..'+n);s!==void 0&&tt(s,o,"salt"),c!==void 0&&tt(c,r,"pers\
onalization")}var Ne=class{S;buffer;buffer32;words;finished=!1;destroyed=!1;length=0;pos=0;blockLen;outputLen;canXOF=!1;constructor(t,n,o){ft(t),ft(n),this.blockLen=
t,this.outputLen=n,this.buffer=new Uint8Array(t),this.words=o||Uint32Array,this.buffer32=new this.words(this.buffer.buffer,0,t>>>2)}update(t){be(this),tt(t);let{
blockLen:n,buffer:o,buffer32:r}=this,i=t.length,s=t.byteOffset,c=t.buffer;for(let u=0;u<i;){this.pos===n&&(le(r),this.compress(r,0,!1),le(r),this.pos=0);let l=Math.
min(n-this.pos,i-u),d=s+u;if(Ht&&l===n&&!(d%4)&&u+l<i){let p=new this.words(c,d,Math.floor((i-u)/4));for(let y=0;u+n<i;y+=r.length,u+=n)this.length+=n,this.compress(
p,y,!1);continue}o.set(u===0&&l===i?t:t.subarray(u,u+l),this.pos),this.pos+=l,this.length+=l,u+=l}return this}digestInto(t){if(be(this),en(t,this),t.byteOffset&
3)throw new RangeError('"output" expected 4-byte aligned byteOffset, got '+t.byteOffset);let{pos:n,buffer32:o}=this;this.finished=!0,this.buffer.fill(0,n),le(o),
this.compress(o,0,!0),le(o);let r=this.get(),i=t===this.buffer?o:Yt(t),s=Math.floor(this.outputLen/4);for(let d=0;d<s;d++)i[d]=Vt(r[d]);let c=this.outputLen%4;if(!c)
return;let u=s*4,l=r[s];for(let d=0;d<c;d++)t[u+d]=l>>>8*d}digest(){let{buffer:t,outputLen:n}=this;this.digestInto(t);let o=t.slice(0,n);return this.destroy(),o}_cloneInto(t){
let{buffer:n,length:o,finished:r,destroyed:i,outputLen:s,pos:c}=this;return t||=new this.constructor({dkLen:s}),this.S&&t.S.set(this.S),t.buffer.set(n),t.destroyed=
i,t.finished=r,t.length=o,t.pos=c,t.outputLen=s,t}clone(){return this._cloneInto()}},qe=class extends Ne{S=V.slice();constructor(t={}){t=sn({},t,"opts",zr);let n=t.
dkLen===void 0?64:t.dkLen;super(128,n,Int32Array),$r(n,t,64,16,16);let{key:o,personalization:r,salt:i}=t,s=0;o!==void 0&&(tt(o,void 0,"key"),s=o.length);let c=this.
S;if(c[0]^=this.outputLen|s<<8|65536|1<<24,i!==void 0){let u=Yt(xe(i));for(let l=0;l<4;l++)c[8+l]^=Vt(u[l])}if(r!==void 0){let u=Yt(xe(r));for(let l=0;l<4;l++)c[12+
l]^=Vt(u[l])}if(o!==void 0){let u=new Uint8Array(this.blockLen);u.set(o),this.update(u),ge(u)}}get(){return this.S}compress(t,n,o){let r=this.length,i=this.S,s=i[0],
c=i[1],u=i[2],l=i[3],d=i[4],p=i[5],y=i[6],B=i[7],S=i[8],O=i[9],w=i[10],b=i[11],g=i[12],_=i[13],h=i[14],E=i[15],x=V[0],L=V[1],R=V[2],N=V[3],A=V[4],M=V[5],q=V[6],
j=V[7],D=V[8]^(r|0),U=V[9]^(r/4294967296|0),T=V[10],I=V[11],v=o?~V[12]:V[12],F=o?~V[13]:V[13],k=V[14],C=V[15],a=0,f=0,m=0,z=Zr;for(let Z=0;Z<192;Z+=16)m=z[Z],f=
s+S|0,a=+(f>>>0<s>>>0),s=f+t[n+m]|0,a=a+ +(s>>>0<f>>>0)|0,c=((c+O|0)+t[n+m+1]|0)+a|0,a=U^c,f=D^s,U=f,D=a,f=x+D|0,L=(L+U|0)+ +(f>>>0<x>>>0)|0,x=f,a=O^L,f=S^x,O=a>>>
24|f<<8,S=a<<8|f>>>24,m=z[Z+1],f=s+S|0,a=+(f>>>0<s>>>0),s=f+t[n+m]|0,a=a+ +(s>>>0<f>>>0)|0,c=((c+O|0)+t[n+m+1]|0)+a|0,a=U^c,f=D^s,U=a>>>16|f<<16,D=a<<16|f>>>16,
f=x+D|0,L=(L+U|0)+ +(f>>>0<x>>>0)|0,x=f,a=O^L,f=S^x,O=a<<1|f>>>31,S=a>>>31|f<<1,m=z[Z+2],f=u+w|0,a=+(f>>>0<u>>>0),u=f+t[n+m]|0,a=a+ +(u>>>0<f>>>0)|0,l=((l+b|0)+
t[n+m+1]|0)+a|0,a=I^l,f=T^u,I=f,T=a,f=R+T|0,N=(N+I|0)+ +(f>>>0<R>>>0)|0,R=f,a=b^N,f=w^R,b=a>>>24|f<<8,w=a<<8|f>>>24,m=z[Z+3],f=u+w|0,a=+(f>>>0<u>>>0),u=f+t[n+m]|
0,a=a+ +(u>>>0<f>>>0)|0,l=((l+b|0)+t[n+m+1]|0)+a|0,a=I^l,f=T^u,I=a>>>16|f<<16,T=a<<16|f>>>16,f=R+T|0,N=(N+I|0)+ +(f>>>0<R>>>0)|0,R=f,a=b^N,f=w^R,b=a<<1|f>>>31,w=
a>>>31|f<<1,m=z[Z+4],f=d+g|0,a=+(f>>>0<d>>>0),d=f+t[n+m]|0,a=a+ +(d>>>0<f>>>0)|0,p=((p+_|0)+t[n+m+1]|0)+a|0,a=F^p,f=v^d,F=f,v=a,f=A+v|0,M=(M+F|0)+ +(f>>>0<A>>>0)|
0,A=f,a=_^M,f=g^A,_=a>>>24|f<<8,g=a<<8|f>>>24,m=z[Z+5],f=d+g|0,a=+(f>>>0<d>>>0),d=f+t[n+m]|0,a=a+ +(d>>>0<f>>>0)|0,p=((p+_|0)+t[n+m+1]|0)+a|0,a=F^p,f=v^d,F=a>>>
16|f<<16,v=a<<16|f>>>16,f=A+v|0,M=(M+F|0)+ +(f>>>0<A>>>0)|0,A=f,a=_^M,f=g^A,_=a<<1|f>>>31,g=a>>>31|f<<1,m=z[Z+6],f=y+h|0,a=+(f>>>0<y>>>0),y=f+t[n+m]|0,a=a+ +(y>>>
0<f>>>0)|0,B=((B+E|0)+t[n+m+1]|0)+a|0,a=C^B,f=k^y,C=f,k=a,f=q+k|0,j=(j+C|0)+ +(f>>>0<q>>>0)|0,q=f,a=E^j,f=h^q,E=a>>>24|f<<8,h=a<<8|f>>>24,m=z[Z+7],f=y+h|0,a=+(f>>>
0<y>>>0),y=f+t[n+m]|0,a=a+ +(y>>>0<f>>>0)|0,B=((B+E|0)+t[n+m+1]|0)+a|0,a=C^B,f=k^y,C=a>>>16|f<<16,k=a<<16|f>>>16,f=q+k|0,j=(j+C|0)+ +(f>>>0<q>>>0)|0,q=f,a=E^j,f=
h^q,E=a<<1|f>>>31,h=a>>>31|f<<1,m=z[Z+8],f=s+w|0,a=+(f>>>0<s>>>0),s=f+t[n+m]|0,a=a+ +(s>>>0<f>>>0)|0,c=((c+b|0)+t[n+m+1]|0)+a|0,a=C^c,f=k^s,C=f,k=a,f=A+k|0,M=(M+
C|0)+ +(f>>>0<A>>>0)|0,A=f,a=b^M,f=w^A,b=a>>>24|f<<8,w=a<<8|f>>>24,m=z[Z+9],f=s+w|0,a=+(f>>>0<s>>>0),s=f+t[n+m]|0,a=a+ +(s>>>0<f>>>0)|0,c=((c+b|0)+t[n+m+1]|0)+a|
0,a=C^c,f=k^s,C=a>>>16|f<<16,k=a<<16|f>>>16,f=A+k|0,M=(M+C|0)+ +(f>>>0<A>>>0)|0,A=f,a=b^M,f=w^A,b=a<<1|f>>>31,w=a>>>31|f<<1,m=z[Z+10],f=u+g|0,a=+(f>>>0<u>>>0),u=
f+t[n+m]|0,a=a+ +(u>>>0<f>>>0)|0,l=((l+_|0)+t[n+m+1]|0)+a|0,a=U^l,f=D^u,U=f,D=a,f=q+D|0,j=(j+U|0)+ +(f>>>0<q>>>0)|0,q=f,a=_^j,f=g^q,_=a>>>24|f<<8,g=a<<8|f>>>24,
m=z[Z+11],f=u+g|0,a=+(f>>>0<u>>>0),u=f+t[n+m]|0,a=a+ +(u>>>0<f>>>0)|0,l=((l+_|0)+t[n+m+1]|0)+a|0,a=U^l,f=D^u,U=a>>>16|f<<16,D=a<<16|f>>>16,f=q+D|0,j=(j+U|0)+ +(f>>>
0<q>>>0)|0,q=f,a=_^j,f=g^q,_=a<<1|f>>>31,g=a>>>31|f<<1,m=z[Z+12],f=d+h|0,a=+(f>>>0<d>>>0),d=f+t[n+m]|0,a=a+ +(d>>>0<f>>>0)|0,p=((p+E|0)+t[n+m+1]|0)+a|0,a=I^p,f=
T^d,I=f,T=a,f=x+T|0,L=(L+I|0)+ +(f>>>0<x>>>0)|0,x=f,a=E^L,f=h^x,E=a>>>24|f<<8,h=a<<8|f>>>24,m=z[Z+13],f=d+h|0,a=+(f>>>0<d>>>0),d=f+t[n+m]|0,a=a+ +(d>>>0<f>>>0)|
0,p=((p+E|0)+t[n+m+1]|0)+a|0,a=I^p,f=T^d,I=a>>>16|f<<16,T=a<<16|f>>>16,f=x+T|0,L=(L+I|0)+ +(f>>>0<x>>>0)|0,x=f,a=E^L,f=h^x,E=a<<1|f>>>31,h=a>>>31|f<<1,m=z[Z+14],
f=y+S|0,a=+(f>>>0<y>>>0),y=f+t[n+m]|0,a=a+ +(y>>>0<f>>>0)|0,B=((B+O|0)+t[n+m+1]|0)+a|0,a=F^B,f=v^y,F=f,v=a,f=R+v|0,N=(N+F|0)+ +(f>>>0<R>>>0)|0,R=f,a=O^N,f=S^R,O=
a>>>24|f<<8,S=a<<8|f>>>24,m=z[Z+15],f=y+S|0,a=+(f>>>0<y>>>0),y=f+t[n+m]|0,a=a+ +(y>>>0<f>>>0)|0,B=((B+O|0)+t[n+m+1]|0)+a|0,a=F^B,f=v^y,F=a>>>16|f<<16,v=a<<16|f>>>
16,f=R+v|0,N=(N+F|0)+ +(f>>>0<R>>>0)|0,R=f,a=O^N,f=S^R,O=a<<1|f>>>31,S=a>>>31|f<<1;i[0]^=s^x,i[1]^=c^L,i[2]^=u^R,i[3]^=l^N,i[4]^=d^A,i[5]^=p^M,i[6]^=y^q,i[7]^=B^
j,i[8]^=S^D,i[9]^=O^U,i[10]^=w^T,i[11]^=b^I,i[12]^=g^v,i[13]^=_^F,i[14]^=h^k,i[15]^=E^C}destroy(){this.destroyed=!0,ge(this.buffer32,this.S)}},Yr=fn(e=>new qe(e));export{Yr as blake2b,Qe as hsalsa,nr as secretbox,Pr as x25519};
/*! Bundled license information:

@noble/ciphers/utils.js:
  (*! noble-ciphers - MIT License (c) 2023 Paul Miller (paulmillr.com) *)

@noble/curves/utils.js:
@noble/curves/abstract/modular.js:
@noble/curves/abstract/curve.js:
@noble/curves/abstract/edwards.js:
@noble/curves/abstract/montgomery.js:
@noble/curves/ed25519.js:
  (*! noble-curves - MIT License (c) 2022 Paul Miller (paulmillr.com) *)
*/
